#include "convert/scale.h"

#include <string.h>

static bool same_event(const struct event *a, const struct event *b)
{
    return a->type == b->type && a->config == b->config && a->source == b->source;
}

/* How much of its event one count stands for. */
static double resolution(const struct scale *scale, const struct series *series)
{
    return share_of(series->period_sum, scale->from_stacks ? series->branch_entries : series->samples);
}

/* Without stacks, time is the best guide to what ran. Failing that, the busiest event stands in. */
static const struct series *leading_timer_series(const struct counts *counts)
{
    const struct series *best = NULL;
    VECTOR_EACH(item, &counts->series) {
        const struct series *series = *item;
        if (series->samples == 0)
            continue;
        if (!best || series->event.measures_time > best->event.measures_time ||
            (series->event.measures_time == best->event.measures_time && series->samples > best->samples))
            best = series;
    }
    return best;
}

static void choose_series(struct scale *scale, const struct counts *counts, bool may_use_stacks)
{
    VECTOR_EACH(tally, &counts->tallies)
        if (may_use_stacks && (*tally)->range_total)
            MAP_PUT(&scale->weights, (uintptr_t)(*tally)->series, 0);
    scale->from_stacks = scale->weights.count > 0;
    const struct series *leader = scale->from_stacks ? NULL : leading_timer_series(counts);
    if (!leader)
        return;
    VECTOR_EACH(item, &counts->series) {
        const struct series *series = *item;
        /* Each software stack comes with a tick, and the two would count its time twice. */
        if (!may_use_stacks && series->event.source == SOURCE_SOFTWARE)
            continue;
        if (series->samples && (series->event.measures_time || same_event(&series->event, &leader->event)))
            MAP_PUT(&scale->weights, (uintptr_t)series, 0);
    }
}

/* A software stack and its tick stand for the same time, so what the ticks have beyond that was not traced. */
static double untraced_share(const struct counts *counts)
{
    uint64_t traced = 0, ticked = 0;
    VECTOR_EACH(item, &counts->series) {
        const struct series *series = *item;
        if (series->event.source == SOURCE_SOFTWARE)
            traced = add_saturating(traced, series->period_sum);
        else if (series->event.name && strstr(series->event.name, "cpu-clock"))
            ticked = add_saturating(ticked, series->period_sum);
    }
    return traced && ticked > traced ? share_of(ticked - traced, ticked) : 0;
}

static struct error *choose(struct scale *scale, const struct counts *counts, bool may_use_stacks)
{
    choose_series(scale, counts, may_use_stacks);
    scale->untraced = scale->from_stacks ? untraced_share(counts) : 0;
    if (scale->weights.count == 0)
        return error_detail(error_new("the recording holds no samples"),
                            "The program ran too briefly, or was idle. Give it a few seconds of real work.");
    VECTOR_EACH(entry, &scale->weights) {
        const struct series *series = (const struct series *)entry->series;
        entry->weight = 1;
        VECTOR_EACH(other_entry, &scale->weights) {
            const struct series *other = (const struct series *)other_entry->series;
            bool other_rate =
                other->event.period != series->event.period || other->event.frequency != series->event.frequency;
            if (same_event(&series->event, &other->event) && other_rate && resolution(scale, other) > 0)
                entry->weight = MAX_OF(entry->weight, resolution(scale, series) / resolution(scale, other));
        }
        scale->samples += series->samples;
        scale->source = scale->from_stacks ? series->event.source : SOURCE_TIMER;
    }
    return NULL;
}

struct error *scale_choose(struct scale *scale, const struct counts *counts)
{
    return choose(scale, counts, true);
}

struct error *scale_choose_ticks(struct scale *scale, const struct counts *counts)
{
    scale_deinit(scale);
    *scale = (struct scale){0};
    return choose(scale, counts, false);
}

double scale_weight(const struct scale *scale, const struct series *series)
{
    const struct series_weight *entry = MAP_FIND(&scale->weights, (uintptr_t)series, 0);
    return entry ? entry->weight : 0;
}

uint64_t scale_count(double weight, uint64_t count)
{
    if (weight == 1)
        return count;
    double scaled = (double)count * weight + 0.5;
    return scaled >= 0x1p64 ? UINT64_MAX : (uint64_t)scaled;
}

uint64_t scale_amount(const struct scale *scale, const struct tally *tally)
{
    return scale_count(scale_weight(scale, tally->series), scale->from_stacks ? tally->range_total : tally->samples);
}

void scale_deinit(struct scale *scale)
{
    MAP_DEINIT(&scale->weights);
}
