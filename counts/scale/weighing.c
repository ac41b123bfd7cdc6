#include "counts/scale/weighing.h"

#include "base/text.h"
#include "counts/filter.h"
#include "counts/series_noun.h"

#include <math.h>
#include <string.h>

/* Rates this close are one rate: text tells them only by the mean of its periods. */
static const double SAME_RATE = 1.05;

/* A branch stack's address is where it ended, which says less about time than the ticks beside it. */
static unsigned merit_of(const struct series *series)
{
    const struct event *event = &series->event;
    return (event->measures_time ? 4u : 0u) + (event->is_member ? 0u : 2u) + (event->source == SOURCE_TIMER ? 1u : 0u);
}

static bool is_candidate(const struct weighing *weighing, const struct series *series)
{
    return !series->event.is_off_cpu && events_include(weighing->request.events, series->event.name);
}

/* Of all series, or of those that were recorded together with `beside`. */
static const struct series *best_series(const struct weighing *weighing, const struct counts *counts,
                                        const struct series *beside)
{
    const struct series *best = NULL;
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): no series is NULL. */
    VECTOR_EACH(each, &counts->series)
        if (is_candidate(weighing, *each) && (!beside || (*each)->setup == beside->setup) &&
            (!best || merit_of(*each) > merit_of(best) ||
             (merit_of(*each) == merit_of(best) && (*each)->samples > best->samples)))
            best = *each;
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
    return best;
}

/* Each kind of core in a hybrid CPU counts its own part of an event. A clock covers all of the time again. */
static bool are_one_event(const struct event *a, const struct event *b)
{
    if (strchr(a->name, '/') && strstr(a->name, "cycles") && strstr(b->name, "cycles") &&
        strncmp(a->name, b->name, strcspn(a->name, "/") + 1) != 0)
        return true;
    return events_are_parts_of_one(a, b) || strcmp(a->name, b->name) == 0;
}

static bool is_of_best_event(const struct weighing *weighing, const struct counts *counts, const struct series *series)
{
    const struct series *best = best_series(weighing, counts, NULL), *own_best = best_series(weighing, counts, series);
    return best && own_best && merit_of(series) == merit_of(own_best) &&
           are_one_event(&series->event, &own_best->event) &&
           (series->event.measures_time || are_one_event(&series->event, &best->event));
}

static void choose_series(struct weighing *weighing, const struct counts *counts)
{
    const struct weighing_request *request = &weighing->request;
    const struct series *best = best_series(weighing, counts, NULL);
    bool takes_all = request->layout >= EVENTS_SIDE_BY_SIDE && request->time == TIME_CPU && best &&
                     (!best->event.measures_time || request->events.count > 1);
    VECTOR_EACH(item, &counts->series) {
        const struct series *series = *item;
        if (series->event.is_off_cpu ? request->time == TIME_CPU
                                     : request->time == TIME_OFF_CPU || !is_candidate(weighing, series) ||
                                           !(takes_all || is_of_best_event(weighing, counts, series)))
            continue;
        VECTOR_PUSH(&weighing->shown, series);
        weighing->is_side_by_side |= takes_all && strcmp(series->event.name, best->event.name) != 0;
    }
}

static void warn_of_hidden(const struct weighing *weighing, const struct counts *counts, struct warnings *warnings)
{
    VECTOR_EACH(item, &counts->series) {
        const struct series *series = *item, *best = best_series(weighing, counts, series);
        if (!is_candidate(weighing, series) || weighing_shows(weighing, series) ||
            !counts_is_first_of_kin(counts, series))
            continue;
        uint64_t samples = counts_whole_series(counts, series).samples;
        if (weighing->request.events.count > 1)
            warnings_add(warnings,
                         error_detail(error_new("the event '%s' is left out, since this view shows one event",
                                                series->event.name),
                                      "Give --event once, or see events side by side with annotate or flame."));
        else if (series_are_akin(series, best))
            warnings_add(
                warnings,
                error_detail(
                    error_new("%s sample%s of the event '%s' %s left out, since other inputs have another event",
                              COUNTED(samples), series->event.name, samples == 1 ? "is" : "are"),
                    "Choose events with --event."));
    }
}

static enum weight_unit choose_unit(const struct weighing *weighing, struct warnings *warnings)
{
    const struct weighing_request *request = &weighing->request;
    if (request->time != TIME_CPU)
        return UNIT_NANOSECONDS;
    bool has_clock = false, has_others = false, all_tell_time = !request->has_folded;
    VECTOR_EACH(series, &weighing->shown) {
        *((*series)->cpu_time == (*series)->period_sum ? &has_clock : &has_others) = true;
        all_tell_time &= (*series)->cpu_time > 0;
    }
    bool is_mixed = request->has_folded + has_clock + has_others > 1;
    if (is_mixed && !all_tell_time && (request->has_folded || !weighing->is_side_by_side)) {
        warnings_add(warnings, error_detail(error_new("the inputs have no common unit, so each sample counts the same"),
                                            "Unless they were sampled alike, look at them one by one."));
        return UNIT_SAMPLES;
    }
    if (request->weight == WEIGH_SAMPLES || request->has_folded)
        return UNIT_SAMPLES;
    return has_clock && !(has_others && weighing->is_side_by_side) ? UNIT_NANOSECONDS : UNIT_EVENTS;
}

static bool samples_weigh_alike(const struct weighing *weighing, const struct call_stacks *stacks)
{
    uint64_t each = 0;
    for (size_t i = 0; i < stacks->sums.count; i++) {
        const struct series *series = call_stacks_at(stacks, i)->series;
        struct stack_sum sum = stacks->sums.items[i];
        if (!sum.samples || !weighing_shows(weighing, series))
            continue;
        uint64_t weight = weighing_weight(weighing, series, sum.samples, sum.period_sum);
        each = each ? each : weight / sum.samples;
        if (weight != multiply_saturating(each, sum.samples))
            return false;
    }
    return true;
}

struct error *weighing_init(struct weighing *weighing, const struct counts *counts,
                            const struct weighing_request *request, struct warnings *warnings)
{
    *weighing = (struct weighing){.request = *request};
    TRY(events_check(request->events, counts, warnings));
    choose_series(weighing, counts);
    VECTOR_EACH(series, &weighing->shown)
        if (request->time == TIME_WALL && !(*series)->event.is_off_cpu && !(*series)->cpu_time)
            return error_detail(
                error_new("%s does not tell how much time it covers, which --time wall needs", (*series)->event.name),
                "Record with a clock event or a frequency.");
    if (request->layout != EVENTS_IN_COLUMNS && request->time != TIME_OFF_CPU)
        warn_of_hidden(weighing, counts, warnings);
    weighing->unit = choose_unit(weighing, warnings);
    if (request->weight == WEIGH_AUTO && request->time == TIME_CPU &&
        samples_weigh_alike(weighing, &counts->call_stacks))
        weighing->unit = UNIT_SAMPLES;
    return NULL;
}

bool weighing_shows(const struct weighing *weighing, const struct series *series)
{
    return !series || series_list_has(&weighing->shown, series);
}

static uint64_t in_proportion(uint64_t amount, uint64_t numerator, uint64_t denominator)
{
    return (uint64_t)MIN_OF((__uint128_t)amount * numerator / MAX_OF(denominator, 1), UINT64_MAX);
}

uint64_t weighing_weight(const struct weighing *weighing, const struct series *series, uint64_t samples,
                         uint64_t period_sum)
{
    if (weighing->unit == UNIT_NANOSECONDS && series->cpu_time)
        return in_proportion(period_sum, series->cpu_time, series->period_sum);
    return weighing->unit == UNIT_SAMPLES ? samples : period_sum;
}

/* What one sample stands for, in a unit that both series have; 0 if they have none. */
static double worth_beside(const struct series *series, const struct series *other)
{
    if (series->cpu_time && other->cpu_time)
        return share_of(series->cpu_time, series->samples);
    bool has_periods = series->period_sum > series->samples && other->period_sum > other->samples;
    return has_periods && strcmp(series->event.name, other->event.name) == 0
               ? share_of(series->period_sum, series->samples)
               : 0;
}

static bool is_evened(const struct weighing *weighing)
{
    return weighing->is_side_by_side && weighing->request.layout == EVENTS_EVENED && weighing->unit == UNIT_EVENTS;
}

double weighing_factor(const struct weighing *weighing, const struct series *series)
{
    double factor = 1, samples = 0, periods = 0;
    VECTOR_EACH(other, &weighing->shown) {
        if ((*other)->setup != series->setup && worth_beside(*other, series) > 0)
            factor = fmax(factor, worth_beside(series, *other) / worth_beside(*other, series));
        if (strcmp((*other)->event.name, series->event.name) == 0) {
            samples += (double)(*other)->samples;
            periods += (double)(*other)->period_sum;
        }
    }
    if (is_evened(weighing))
        return samples / fmax(periods, 1);
    bool counts_samples = weighing->unit == UNIT_SAMPLES && weighing->request.weight == WEIGH_SAMPLES;
    return counts_samples && factor >= SAME_RATE ? factor : 1;
}

uint64_t weighing_cpu_time(const struct weighing *weighing, uint64_t weight)
{
    uint64_t time = 0, total = 0;
    VECTOR_EACH(series, &weighing->shown) {
        if (!(*series)->cpu_time || !(*series)->event.measures_time)
            return 0;
        add_to_count(&time, (*series)->cpu_time);
        add_to_count(&total, weighing_weight(weighing, *series, (*series)->samples, (*series)->period_sum));
    }
    return in_proportion(weight, time, total);
}

const char *weighing_unit_name(const struct weighing *weighing)
{
    if (weighing->unit != UNIT_SAMPLES && !is_evened(weighing))
        return weighing->unit == UNIT_NANOSECONDS ? "ns" : "events";
    const char *noun = NULL;
    VECTOR_EACH(series, &weighing->shown)
        noun = series_noun_with(noun, *series);
    return !noun || strcmp(noun, "sample") == 0 ? "samples" : strcmp(noun, "tick") == 0 ? "ticks" : "traces";
}

char *weighing_measure(const struct weighing *weighing)
{
    if (!weighing->shown.count || !*weighing->shown.items[0]->event.name)
        return NULL;
    const struct event *event = &weighing->shown.items[0]->event;
    if (event->measures_time || event->is_off_cpu)
        return string_copy("time");
    const char *modifiers = strrchr(event->name, ':');
    bool has_modifiers = modifiers && !modifiers[1 + strspn(modifiers + 1, "ukhpPGH")];
    return string_copy_length(event->name, has_modifiers ? (size_t)(modifiers - event->name) : strlen(event->name));
}

void weighing_deinit(struct weighing *weighing)
{
    VECTOR_DEINIT(&weighing->shown);
}
