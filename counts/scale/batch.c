#include "counts/scale/batch.h"

#include "base/text.h"
#include "counts/series_noun.h"
#include "counts/shelf.h"

#include <linux/perf_event.h>
#include <math.h>
#include <string.h>

enum {
    USUAL_RANGES_OF_TRACE = 600
};

/* Text does not state its rate. Periods that vary, and whose means are this close, come from one setting. */
static const double MOST_DRIFT = 1.5;

static bool is_named(const struct event *event)
{
    return event->type != PERF_TYPE_MAX || (*event->name && strcmp(event->name, "unknown") != 0);
}

static bool same_event(const struct event *a, const struct event *b)
{
    if (a->source != b->source)
        return false;
    if (a->type != PERF_TYPE_MAX && b->type != PERF_TYPE_MAX)
        return a->type == b->type && a->config == b->config;
    size_t length = strcspn(a->name, ":");
    return length == strcspn(b->name, ":") && strncmp(a->name, b->name, length) == 0;
}

/* Without stacks, time is the best guide to what ran. Failing that, the busiest event stands in. */
static void use_addresses(struct batch *batch)
{
    const struct series *best = batch->all.items[0];
    bool has_ticks = false;
    VECTOR_EACH(item, &batch->all) {
        const struct series *series = *item;
        has_ticks |= series->accompanies_stacks;
        if (series->event.measures_time > best->event.measures_time ||
            (series->event.measures_time == best->event.measures_time && series->samples > best->samples))
            best = series;
    }
    VECTOR_EACH(item, &batch->all) {
        const struct event *event = &(*item)->event;
        /* Each software stack comes with a tick, and the two would count its time twice. */
        if (!(has_ticks && event->source == SOURCE_SOFTWARE) &&
            (event->measures_time || same_event(event, &best->event) || events_are_parts_of_one(event, &best->event)))
            VECTOR_PUSH(&batch->used, *item);
    }
    if (!batch->used.count)
        VECTOR_PUSH(&batch->used, best);
}

/* Stacks too short to hold a range are still stacks, if other inputs have ranges and they have nothing better. */
static void choose_series(struct batch *batch, bool any_ranges)
{
    size_t with_stacks = 0;
    VECTOR_EACH(series, &batch->all)
        with_stacks += (*series)->event.source != SOURCE_TIMER;
    batch->from_stacks |= any_ranges && with_stacks == batch->all.count;
    if (!batch->from_stacks)
        use_addresses(batch);
    VECTOR_EACH(series, &batch->all)
        if (batch->from_stacks && ((*series)->event.source != SOURCE_TIMER || !with_stacks))
            VECTOR_PUSH(&batch->used, *series);
    VECTOR_EACH(series, &batch->used)
        batch->samples = add_saturating(batch->samples, (*series)->samples);
}

/* The PMUs of a hybrid CPU share the time out between them, and each event sees all of its own PMU's part. */
static uint64_t longest_time(const struct counts *counts, const struct batch *batch, bool of_used)
{
    AUTO_VECTOR VECTOR(struct series) parts = {0}; /* the longest of each PMU */
    uint64_t longest = 0, shared = 0;
    VECTOR_EACH(series, &counts->series) {
        if ((*series)->setup != batch->setup || (*series)->event.is_off_cpu ||
            (of_used && !series_list_has(&batch->used, *series)))
            continue;
        struct series whole = counts_whole_series(counts, *series);
        if (!event_is_hybrid(&whole.event)) {
            longest = MAX_OF(longest, whole.cpu_time);
            continue;
        }
        size_t i = 0;
        while (i < parts.count && !events_share_pmu(&parts.items[i].event, &whole.event))
            i++;
        if (i == parts.count)
            VECTOR_PUSH(&parts, whole);
        parts.items[i].cpu_time = MAX_OF(parts.items[i].cpu_time, whole.cpu_time);
    }
    VECTOR_EACH(part, &parts)
        add_to_count(&shared, part->cpu_time);
    return MAX_OF(longest, shared);
}

static double mean_period(const struct series *series)
{
    return share_of(series->period_sum, series->samples);
}

double batch_worth_of(const struct batch *batch, const struct series *series)
{
    bool has_periods = series->period_sum && batch->lead.period_sum;
    return batch->weighs_traces && has_periods ? mean_period(series) / mean_period(&batch->lead) : 1;
}

double batch_surplus_of(const struct batch *batch, const struct series *series)
{
    const struct series_surplus *surplus = MAP_FIND(&batch->surpluses, (uintptr_t)series, 0);
    return surplus && series->period_sum ? share_of(surplus->weight_sum, surplus->samples) / mean_period(series) : 0;
}

static void sum_surpluses(struct batch *batch, const struct tally *tally)
{
    struct series_surplus *surplus = MAP_PUT(&batch->surpluses, (uintptr_t)tally->series, 0);
    add_to_count(&surplus->samples, tally->samples);
    CLEANUP(tally_view_deinit) struct tally_view view = {0};
    tally = tally_open_addresses(tally, &view);
    VECTOR_EACH(address, &tally->addresses)
        add_to_count(&surplus->weight_sum, address->weight_sum);
}

/* A stub does not stand for its period, so only the other traces tell how many ranges run in a given time. */
static void weigh_traces(struct batch *batch, const struct counts *counts)
{
    batch->weighs_traces = true;
    VECTOR_EACH(tally, &counts->tallies)
        if ((*tally)->series->setup == batch->setup)
            sum_surpluses(batch, *tally);
    double ranges = 0;
    VECTOR_EACH(tally, &counts->tallies) {
        const struct series *series = (*tally)->series;
        if (series->setup == batch->setup && series->trace_class != TRACE_CLASS_STUB)
            ranges +=
                batch_worth_of(batch, series) * (1 + batch_surplus_of(batch, series)) * (double)(*tally)->range_total;
    }
    uint64_t amount = (uint64_t)fmin(round(ranges), 0x1p63), time = 0;
    VECTOR_EACH(series, &batch->used)
        add_to_count(&time, (*series)->trace_class == TRACE_CLASS_STUB ? 0 : (*series)->cpu_time);
    batch->amount = amount ? amount : multiply_saturating(batch->samples, USUAL_RANGES_OF_TRACE);
    batch->cpu_time = amount && time ? time : batch->cpu_time;
}

batch_map batches_find(const struct counts *counts, const series_list *chosen, enum scale_use use)
{
    batch_map batches = {0};
    VECTOR_EACH(series, chosen) {
        struct batch *batch = MAP_PUT(&batches, (*series)->setup, 0);
        VECTOR_PUSH(&batch->all, *series);
    }
    MAP_SORT(&batches);
    bool any_ranges = false;
    VECTOR_EACH(tally, &counts->tallies) {
        struct batch *batch = MAP_FIND(&batches, (*tally)->series->setup, 0);
        if (batch && use != USE_TICKS && (*tally)->range_total && series_list_has(chosen, (*tally)->series)) {
            any_ranges = batch->from_stacks = true;
            batch->amount = add_saturating(batch->amount, (*tally)->range_total);
        }
    }
    VECTOR_EACH(batch, &batches) {
        choose_series(batch, any_ranges);
        batch->amount = batch->from_stacks ? batch->amount : batch->samples;
        batch->cpu_time = longest_time(counts, batch, true);
        if (!batch->cpu_time)
            batch->cpu_time = longest_time(counts, batch, false);
        batch->lead = counts_whole_series(counts, batch->used.items[0]);
        if (use == USE_WEIGHED_STACKS && batch->from_stacks && batch->lead.event.source == SOURCE_SOFTWARE)
            weigh_traces(batch, counts);
    }
    return batches;
}

void batches_deinit(batch_map *batches)
{
    VECTOR_EACH(batch, batches) {
        VECTOR_DEINIT(&batch->all);
        VECTOR_DEINIT(&batch->used);
        MAP_DEINIT(&batch->surpluses);
    }
    MAP_DEINIT(batches);
}

bool batch_names_event(const struct batch *batch)
{
    return is_named(&batch->used.items[0]->event);
}

static bool has_period(const struct series *series)
{
    return series->event.period || series->period_sum > series->samples;
}

static double period_ratio(const struct series *base, const struct series *other)
{
    const struct event *a = &base->event, *b = &other->event;
    bool stated = a->type != PERF_TYPE_MAX && b->type != PERF_TYPE_MAX;
    if (stated && a->period == b->period && a->frequency == b->frequency)
        return 1;
    if (!has_period(base) || !has_period(other))
        return a->frequency && b->frequency ? share_of(a->frequency, b->frequency) : 1;
    double ratio = mean_period(other) / mean_period(base);
    bool varies = base->period_sum % base->samples || other->period_sum % other->samples;
    return !stated && varies && ratio < MOST_DRIFT && ratio > 1 / MOST_DRIFT ? 1 : ratio;
}

static enum batch_relation compare_series(const struct series *base, const struct series *other,
                                          const struct batch *batch, double *ratio)
{
    bool have_periods = has_period(base) && has_period(other);
    *ratio = batch->weighs_traces && have_periods ? mean_period(other) / mean_period(base) : period_ratio(base, other);
    if (batch->from_stacks && have_periods && base->depth && other->depth)
        *ratio *= share_of(base->depth, other->depth);
    if (*ratio != 1)
        return BATCH_OTHER_RATE;
    bool equally_known = has_period(base) == has_period(other) && is_named(&base->event) == is_named(&other->event);
    return equally_known ? BATCH_ALIKE : BATCH_ASSUMED_ALIKE;
}

static const struct series *whole_of(const struct batch *batch, const struct series *series)
{
    return series_are_akin(series, batch->used.items[0]) ? &batch->lead : series;
}

enum batch_relation batch_compare(const struct batch *base, const struct batch *other, double *ratio)
{
    if (base->from_stacks != other->from_stacks)
        return BATCH_UNRELATED;
    VECTOR_EACH(a, &base->used)
        VECTOR_EACH(b, &other->used)
            if (!is_named(&(*b)->event) || same_event(&(*a)->event, &(*b)->event))
                return compare_series(whole_of(base, *a), whole_of(other, *b), base, ratio);
    return BATCH_UNRELATED;
}

char *batch_describe(const struct batch *batch)
{
    const struct series *series = &batch->lead;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "%s%s (%s", batch_names_event(batch) ? series->event.name : "an unnamed event",
                  batch->samples > series->samples ? " and others" : "",
                  sample_source_name(batch->from_stacks ? series->event.source : SOURCE_TIMER));
    if (series->event.frequency)
        buffer_format(&text, ", %s Hz", text_of_count(series->event.frequency).text);
    else if (has_period(series))
        buffer_format(&text, ", period %s", text_of_count(series->period_sum / series->samples).text);
    if (batch->from_stacks && series->depth)
        buffer_format(&text, ", %s deep", text_of_count(series->depth).text);
    buffer_format(&text, ", %s %s%s)", text_of_count(batch->samples).text, series_noun(series),
                  text_plural(batch->samples));
    return string_copy(buffer_as_string(&text));
}
