#include "convert/sufficiency.h"

#include "convert/conversion.h"
#include "counts/series_noun.h"
#include "counts/shelf.h"

#include <math.h>

enum {
    /* Fewer can agree by chance, and miss code that takes several percent of the time. */
    LEAST_SAMPLES = 100,
    /* So many miss a phase that takes 1% of the time in one run of twenty. */
    LEAST_SAMPLES_FOR_COLD = 300,
    ADDRESS_SHIFT = 4, /* 16 bytes are about a source line */
    LOOP_MOST_BYTES = 1024,
};

static const double MEAN_OF_HALF_NORMAL = 0.7979;
/* Fitted to real halves of recordings, by tests/bench/enough_samples.py. */
static const double DEPTH_WITHOUT_REPEATS = 12;
/* Noise alone would give 2, but more samples also bring more code to light. */
static const double GROWTH_EXPONENT = 2.4;
/* So that a run of the advised length does not fall just short. */
static const double MARGIN = 1.15;
/* Of branches. Whole functions without samples hold far less, and only those are called cold. */
static const double MOST_UNSEEN_FOR_COLD = 0.02;
/* A place with less of the counts is judged alike, whatever their total comes to. */
static const double SMALL_SHARE = 1e-4;

/* A branch, or a few bytes of code. */
struct place {
    uint64_t module_and_target, position;
    double count, variance; /* on the conversion's scale */
};

struct evidence {
    MAP(struct place) places;
    double total, samples;
    double unit;             /* what one sample counts */
    double once, difference; /* of the places that have been judged */
};

/* Code that short backward branches span, and how many stacks can have seen it at most. */
struct loop {
    uint64_t first, last;
    double visits;
};

typedef VECTOR(struct loop) loop_vector;

/* `burst` is how much of the count comes from one sample. */
static void add_place(struct evidence *evidence, uint64_t key, uint64_t position, double count, double burst)
{
    struct place *place = MAP_PUT(&evidence->places, key, position);
    place->count += count;
    place->variance += count * burst;
    evidence->total += count;
}

static void add_addresses(struct evidence *evidence, const struct tally *tally, double weight)
{
    VECTOR_EACH(address, &tally->addresses)
        add_place(evidence, (uintptr_t)tally->module, address->place >> ADDRESS_SHIFT, weight * (double)address->count,
                  weight);
    evidence->samples += (double)tally->samples;
}

/* For places that come in order: moves *next on, and returns the loop that holds the place, or NULL. */
static struct loop *loop_at(const loop_vector *loops, size_t *next, uint64_t place)
{
    while (*next < loops->count && loops->items[*next].last < place)
        ++*next;
    return *next < loops->count && loops->items[*next].first <= place ? &loops->items[*next] : NULL;
}

static loop_vector find_loops(const struct tally *tally)
{
    loop_vector loops = {0};
    VECTOR_EACH(branch, &tally->branches) {
        if (branch->from == PLACE_OUTSIDE || branch->to > branch->from || branch->from - branch->to > LOOP_MOST_BYTES)
            continue;
        struct loop loop = {.first = branch->to, .last = branch->from};
        for (; loops.count && VECTOR_LAST(&loops)->last >= loop.first; loops.count--)
            loop.first = MIN_OF(loop.first, VECTOR_LAST(&loops)->first);
        VECTOR_PUSH(&loops, loop);
    }
    return loops;
}

/* A visit ends with a branch out of the loop, by running past its end, or with the stack. */
static void count_visits(const loop_vector *loops, const struct tally *tally, double depth)
{
    size_t next = 0;
    VECTOR_EACH(branch, &tally->branches) {
        struct loop *loop = loop_at(loops, &next, branch->from);
        if (loop)
            loop->visits += (double)branch->count / (branch->to < loop->first || branch->to > loop->last ? 1 : depth);
    }
    next = 0;
    VECTOR_EACH(range, &tally->ranges) {
        struct loop *loop = loop_at(loops, &next, range->first);
        if (loop && range->last > loop->last)
            loop->visits += (double)range->count;
    }
}

/* A stack that holds a branch tends to hold it many times. Counts show how many only in loops that call nothing. */
static void add_branches(struct evidence *evidence, const struct tally *tally, double weight)
{
    double stacks = (double)tally->series->samples;
    double depth = fmax(share_of(tally->series->branch_entries, tally->series->samples), 1);
    double usual_burst = sqrt(fmax(depth / DEPTH_WITHOUT_REPEATS, 1));
    AUTO_VECTOR loop_vector loops = find_loops(tally);
    count_visits(&loops, tally, depth);
    size_t next = 0;
    VECTOR_EACH(branch, &tally->branches) {
        if (branch->from == PLACE_OUTSIDE || place_is_relayed(branch->from) || !branch->count)
            continue;
        const struct loop *loop = loop_at(&loops, &next, branch->from);
        double count = (double)branch->count, holders = loop && loop->visits < stacks ? loop->visits : stacks;
        add_place(evidence, hash_pair((uintptr_t)tally->module, branch->to), branch->from, weight * count,
                  weight * MAX_OF(usual_burst, count / holders));
        evidence->samples += count / depth;
    }
}

static bool is_seen_once(const struct place *place, double unit)
{
    return place->count * place->count < 1.5 * unit * place->variance;
}

/*
 * Good and Turing: the places that were never seen weigh about as much as those that were seen once. And if n samples
 * are dealt to two halves, these differ by about the root of n. Places above the share wait for the final total.
 */
static void judge_places(struct evidence *evidence, double most_share)
{
    __typeof__(evidence->places) waiting = {0};
    VECTOR_EACH(place, &evidence->places) {
        double variance = evidence->unit * place->variance, share = place->count / evidence->total;
        if (share > most_share) {
            *MAP_PUT(&waiting, place->module_and_target, place->position) = *place;
        } else if (is_seen_once(place, evidence->unit)) {
            evidence->once += place->count;
            evidence->difference += place->count;
        } else {
            evidence->difference += MEAN_OF_HALF_NORMAL * sqrt(variance * (1 - share));
        }
    }
    MAP_DEINIT(&evidence->places);
    evidence->places = waiting;
}

static void advise(struct sufficiency *verdict, double seconds)
{
    double excess = (1 - verdict->agreement) / (1 - (double)SUFFICIENT_AGREEMENT_PERCENT / 100);
    verdict->is_enough = excess <= 1 && verdict->samples >= LEAST_SAMPLES;
    verdict->is_lower_bound = verdict->agreement < 0.5 || verdict->samples < LEAST_SAMPLES;
    double needed = fmax(pow(excess, GROWTH_EXPONENT), share_of(LEAST_SAMPLES, verdict->samples));
    verdict->factor = verdict->is_enough ? 1 : MARGIN * needed;
    verdict->more_seconds = verdict->is_enough ? 0 : seconds > 0 ? seconds * (verdict->factor - 1) : (double)NAN;
}

/* Ticks beside branch stacks only fill the gaps that those leave. */
static bool is_judged(const struct scale *scale, const struct series *series)
{
    return scale_weight(scale, series) > 0 && !(scale->from_stacks && series->accompanies_stacks);
}

struct sufficiency sufficiency_of_selection(const struct conversion *conversion, const struct selection *selection)
{
    const struct scale *scale = &conversion->scale;
    struct evidence evidence = {.unit = (double)MAX_OF(conversion->options.window_weight, 1)};
    const struct module *previous = NULL;
    VECTOR_EACH(item, &conversion->counts->tallies) {
        const struct tally *tally = *item;
        if (!is_judged(scale, tally->series) || (selection && !selection_covers(selection, tally)))
            continue;
        /* Tallies of many builds come in the order of their modules. */
        if (tally_is_shelved(tally) && tally->module != previous)
            judge_places(&evidence, SMALL_SHARE);
        previous = tally->module;
        CLEANUP(tally_view_deinit) struct tally_view view = {0};
        tally = tally_open(tally, &view);
        if (scale_uses_stacks(scale, tally->series))
            add_branches(&evidence, tally, scale_weight(scale, tally->series));
        else
            add_addresses(&evidence, tally, scale_weight(scale, tally->series));
    }
    struct sufficiency verdict = {.factor = (double)NAN, .more_seconds = (double)NAN};
    double all_samples = 0, unit = evidence.unit;
    VECTOR_EACH(series, &conversion->counts->series) {
        if (is_judged(scale, *series)) {
            all_samples += (double)(*series)->samples;
            verdict.noun = series_noun_with(verdict.noun, *series);
        }
    }
    if (all_samples > 0) {
        verdict.samples = (uint64_t)fmin(fmax(round((selection ? evidence.samples : all_samples) / unit), 1), 1e18);
        judge_places(&evidence, INFINITY);
        verdict.agreement = evidence.total > 0 ? fmax(1 - evidence.difference / evidence.total, 0) : 0;
        verdict.tells_cold_code = verdict.samples >= LEAST_SAMPLES_FOR_COLD && evidence.total > 0 &&
                                  evidence.once / evidence.total <= MOST_UNSEEN_FOR_COLD;
        advise(&verdict, (double)conversion->counts->duration / 1e9 / unit);
    }
    MAP_DEINIT(&evidence.places);
    return verdict;
}

struct sufficiency sufficiency_of_counts(const struct counts *counts)
{
    CLEANUP(conversion_deinit) struct conversion conversion = {0};
    /* Where there is no scale, no series is judged. */
    error_destroy(conversion_init(&conversion, counts, &(struct conversion_options){0}, NULL));
    return sufficiency_of_selection(&conversion, NULL);
}
