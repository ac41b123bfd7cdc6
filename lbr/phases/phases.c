#include "lbr/phases/phases.h"

#include "lbr/phases/code_change.h"

#include <math.h>

enum {
    LEAST_SAMPLES = 32,
    MOST_SPLIT_DEPTH = 5,
    LEAST_INTERVALS = 4,
    /* A fault takes a microsecond or two, so fewer than this cost too little to matter. */
    NOTABLE_FAULTS_PER_CPU_SECOND = 20000,
};

static const double least_phase_change = 0.2, lasting_share = 1.0 / 3;

/* The bins at which phases begin, in order, and then the end. */
typedef VECTOR(size_t) boundaries;

static struct bin_span span_of(const boundaries *bounds, size_t phase)
{
    return (struct bin_span){bounds->items[phase], bounds->items[phase + 1]};
}

static void split(const struct track *track, struct bin_span span, unsigned depth, boundaries *bounds)
{
    size_t bin = depth < MOST_SPLIT_DEPTH ? code_change_find(track, span) : 0;
    if (!bin) {
        VECTOR_PUSH(bounds, span.end);
        return;
    }
    split(track, (struct bin_span){span.first, bin}, depth + 1, bounds);
    split(track, (struct bin_span){bin, span.end}, depth + 1, bounds);
}

/* With enough samples the least drift is beyond noise, but it is no new phase. */
static bool join_most_alike(const struct track *track, boundaries *bounds)
{
    size_t weakest = 0;
    double least = least_phase_change;
    for (size_t i = 1; i + 1 < bounds->count; i++) {
        double change = code_change_between(track, span_of(bounds, i - 1), span_of(bounds, i));
        if (change < least) {
            least = change;
            weakest = i;
        }
    }
    if (weakest)
        memmove(&bounds->items[weakest], &bounds->items[weakest + 1], (--bounds->count - weakest) * sizeof(size_t));
    return weakest != 0;
}

/* The last phase that lasts, or an earlier one whose code comes back, as in a cycle. SIZE_MAX if there is none. */
static size_t find_steady_phase(const struct track *track, const boundaries *bounds)
{
    size_t lasting = SIZE_MAX, count = bounds->count - 1;
    for (size_t i = 0; i < count; i++)
        if ((double)(bounds->items[i + 1] - bounds->items[i]) >= lasting_share * (double)track->bin_count)
            lasting = i;
    size_t late = lasting < count ? bounds->items[lasting] : track->bin_count / 2;
    for (size_t i = 0; i < MIN_OF(lasting, count - 1); i++) {
        struct bin_span span = span_of(bounds, i);
        if (code_change_reverts(track, span, (struct bin_span){MAX_OF(late, span.end), track->bin_count}))
            return i;
    }
    return lasting;
}

/* A sign of a program that is not warm. Neither depends much on what else the machine does, as switches would. */
static const struct symptom {
    enum phase_evidence evidence;
    enum usage_counter count, per;
    double factor, margin; /* by which it must pass the highest rate of the second half */
} symptoms[] = {
    {EVIDENCE_PAGE_FAULTS, USAGE_PAGE_FAULTS, USAGE_CPU_TIME, 3, (double)NOTABLE_FAULTS_PER_CPU_SECOND / 1e9},
    {EVIDENCE_CYCLES, USAGE_CYCLES, USAGE_INSTRUCTIONS, 1.5, 0},
};

/* NaN, which passes no limit, if it is unknown or the target was all but idle. */
static double rate_of(const struct symptom *symptom, const struct usage *interval)
{
    bool is_known = usage_has(interval, symptom->count) && usage_has(interval, symptom->per) &&
                    interval->values[symptom->per] && interval->values[USAGE_CPU_TIME] >= interval->duration / 20;
    return is_known ? share_of(interval->values[symptom->count], interval->values[symptom->per]) : (double)NAN;
}

/* The start and the end of the last of the first intervals that show the symptom; zeros if none does. */
struct unsettled {
    uint64_t start, end;
};

static struct unsettled find_unsettled(const struct symptom *symptom, const struct usage_series *series)
{
    struct unsettled last = {0};
    size_t count = series->intervals.count;
    if (count < LEAST_INTERVALS)
        return last;
    double highest = (double)NAN;
    for (size_t i = count / 2; i + 1 < count; i++) /* the partial one may hold the program's exit */
        highest = fmax(highest, rate_of(symptom, &series->intervals.items[i]));
    uint64_t start = series->start;
    for (size_t i = 0; i < count / 2; i++) {
        const struct usage *interval = &series->intervals.items[i];
        if (!(rate_of(symptom, interval) > symptom->factor * highest + symptom->margin))
            break;
        last = (struct unsettled){start, add_saturating(start, interval->duration)};
        start = last.end;
    }
    return last;
}

/* Moves the steady bin to where the counters settle, unless the code, which tells the time better, changed by then. */
static enum phase_evidence heed_counters(const struct track *track, const struct recording_info *info, size_t *steady)
{
    enum phase_evidence evidence = EVIDENCE_CODE;
    uint64_t origin = info->origin;
    for (size_t i = 0; i < COUNT_OF(symptoms); i++) {
        struct unsettled last = find_unsettled(&symptoms[i], &info->usage);
        if (last.end <= origin || (*steady && add_saturating(origin, *steady * track->bin_width) > last.start))
            continue;
        size_t bin = (last.end - origin - 1) / track->bin_width + 1;
        if (bin < track->bin_count) {
            *steady = bin;
            evidence = symptoms[i].evidence;
        }
    }
    return evidence;
}

static void add_boundary(boundaries *bounds, size_t bin)
{
    VECTOR_EACH(known, bounds)
        if (*known == bin)
            return;
    VECTOR_PUSH(bounds, bin);
    for (size_t i = bounds->count - 1; i > 0 && bounds->items[i - 1] > bin; i--) {
        bounds->items[i] = bounds->items[i - 1];
        bounds->items[i - 1] = bin;
    }
}

static void list_phases(struct phases *phases, const struct track *track, const boundaries *bounds, double seconds)
{
    double width = (double)track->bin_width;
    for (size_t i = 0; i + 1 < bounds->count; i++) {
        struct bin_span span = span_of(bounds, i);
        VECTOR_PUSH(&phases->list,
                    (struct phase){.start = (double)span.first * width / 1e9,
                                   .end = span.end < track->bin_count ? (double)span.end * width / 1e9 : seconds,
                                   .samples = bin_span_samples(track, span),
                                   .change = i ? code_change_between(track, span_of(bounds, i - 1), span) : 0,
                                   .evidence = i ? EVIDENCE_CODE : EVIDENCE_NONE});
    }
}

void phases_init(struct phases *phases, const struct track *track, const struct recording_info *info)
{
    *phases = (struct phases){.steadiness = track && !track->bin_count ? STEADY_NO_TIMES : STEADY_FEW_SAMPLES};
    if (!track || !track->bin_count || track->samples < LEAST_SAMPLES)
        return;
    AUTO_VECTOR boundaries bounds = {0};
    VECTOR_PUSH(&bounds, 0);
    split(track, (struct bin_span){0, track->bin_count}, 0, &bounds);
    while (join_most_alike(track, &bounds)) {
    }
    size_t phase = find_steady_phase(track, &bounds), steady = phase == SIZE_MAX ? 0 : bounds.items[phase];
    enum phase_evidence evidence = phase == SIZE_MAX ? EVIDENCE_NONE : heed_counters(track, info, &steady);
    add_boundary(&bounds, steady);
    list_phases(phases, track, &bounds, (double)(info->last_sample_time - info->origin) / 1e9);
    phases->steadiness = phase == SIZE_MAX ? STEADY_NEVER : steady ? STEADY_AFTER_WARMUP : STEADY_THROUGHOUT;
    for (size_t i = 1; i < phases->list.count; i++) {
        if (bounds.items[i] == steady) {
            phases->first_steady = i;
            phases->list.items[i].evidence = evidence;
        }
    }
}

double phases_warmup(const struct phases *phases)
{
    return phases->first_steady ? phases->list.items[phases->first_steady].start : 0;
}

const char *phase_evidence_text(enum phase_evidence evidence)
{
    static const char *const texts[] = {
        [EVIDENCE_NONE] = "the recording begins",
        [EVIDENCE_CODE] = "the sampled code changes",
        [EVIDENCE_PAGE_FAULTS] = "page faults die down",
        [EVIDENCE_CYCLES] = "cycles per instruction settle",
    };
    return texts[evidence];
}

void phases_deinit(struct phases *phases)
{
    VECTOR_DEINIT(&phases->list);
}
