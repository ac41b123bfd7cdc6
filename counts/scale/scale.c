#include "counts/scale/scale.h"

#include "counts/filter.h"
#include "counts/scale/batch.h"
#include "counts/scale/event_choice.h"
#include "counts/shelf.h"
#include "counts/trace_class.h"

#include <math.h>

/* Beside the mean trace. One stray period must not multiply all other counts without bound. */
static const double LEAST_WORTH = 1.0 / 1024;

/* All that are alike share one unit, so that they add up exactly. */
static void join_family(batch_map *batches, struct batch *batch, const struct batch *family, double unit)
{
    batch->family = family;
    batch->unit = unit;
    double ratio;
    VECTOR_EACH(other, batches) {
        if (!other->family && batch_compare(batch, other, &ratio) == BATCH_ALIKE) {
            other->family = family;
            other->unit = unit;
        }
    }
}

/* Takes in all batches that a shared event leads to. One that names no event joins, but leads to no named one. */
static void grow_family(batch_map *batches, struct batch *first)
{
    join_family(batches, first, first, 1);
    for (bool grew = true; grew;) {
        grew = false;
        VECTOR_EACH(other, batches) {
            for (size_t i = 0; i < batches->count && !other->family; i++) {
                const struct batch *member = &batches->items[i];
                double ratio = 1;
                enum batch_relation relation =
                    member->family == first ? batch_compare(member, other, &ratio) : BATCH_UNRELATED;
                if (relation == BATCH_UNRELATED)
                    continue;
                other->is_assumed =
                    relation == BATCH_ASSUMED_ALIKE || batch_names_event(member) != batch_names_event(other);
                join_family(batches, other, first, member->unit * ratio);
                grew = true;
            }
        }
    }
}

static size_t find_families(batch_map *batches)
{
    size_t count = 0;
    for (int named = 1; named >= 0; named--) {
        VECTOR_EACH(batch, batches) {
            if (!batch->family && batch_names_event(batch) == named) {
                grow_family(batches, batch);
                count++;
            }
        }
    }
    return count;
}

static struct error *refuse_mix(const struct batch *untimed, const batch_map *batches)
{
    struct error *error = error_new("the inputs cannot be put on one scale: their events differ");
    VECTOR_EACH(batch, batches) {
        AUTO_FREE char *text = batch->family == batch ? batch_describe(batch) : NULL;
        if (text)
            error_detail(error, "%s%s", text, batch == untimed ? " does not tell how much CPU time it covers" : "");
    }
    return error_detail(error, "Convert them one by one, or record them alike, or with a clock event or a frequency.");
}

/* Turns the units of a family into nanoseconds. */
static struct error *measure_in_time(batch_map *batches, const struct batch *family)
{
    double time = 0, amount = 0;
    VECTOR_EACH(batch, batches) {
        if (batch->family == family && batch->cpu_time) {
            time += (double)batch->cpu_time;
            amount += (double)batch->amount * batch->unit;
        }
    }
    if (amount <= 0)
        return refuse_mix(family, batches);
    VECTOR_EACH(batch, batches)
        batch->unit *= batch->family == family ? time / amount : 1;
    return NULL;
}

static bool stands_in_for_traces(const struct batch *batch, const struct series *series)
{
    return batch->weighs_traces && series->accompanies_stacks && series_is_clock_ticks(series);
}

/* Ticks cover all the time. Unless they say which of it had no trace, what they have beyond the stacks is left out. */
static void measure_untraced(struct scale *scale, const batch_map *batches)
{
    uint64_t total = 0, estimated = 0, omitted = 0;
    VECTOR_EACH(batch, batches) {
        bool has_traces = batch->from_stacks && batch->lead.event.source == SOURCE_SOFTWARE;
        uint64_t traced = has_traces ? batch->lead.cpu_time : batch->cpu_time, ticked = traced;
        VECTOR_EACH(series, &batch->all) {
            ticked = MAX_OF(ticked, has_traces ? (*series)->cpu_time : 0);
            const struct series_surplus *sum = MAP_FIND(&batch->surpluses, (uintptr_t)*series, 0);
            add_to_count(&estimated, sum && stands_in_for_traces(batch, *series) ? sum->weight_sum : 0);
        }
        add_to_count(&total, ticked);
        add_to_count(&omitted, batch->weighs_traces && batch->lead.event.has_weights ? 0 : ticked - traced);
    }
    scale->estimated = fmin(share_of(estimated, total), 1);
    scale->omitted = share_of(omitted, total);
}

static void add_note(struct scale *scale, const struct batch *batch, double weight, bool by_time)
{
    AUTO_FREE char *text = batch_describe(batch);
    if (batch->is_assumed)
        VECTOR_PUSH(&scale->notes,
                    string_format("%s is taken to be recorded like the rest: some text omits event or period", text));
    if (by_time)
        VECTOR_PUSH(&scale->notes, string_format("%s times %.6g, by the CPU time covered", text, weight));
    else if (weight != 1)
        VECTOR_PUSH(&scale->notes, string_format("%s times %.6g, by what a count stands for", text, weight));
}

static void weigh_batch(struct scale *scale, const struct batch *batch, double weight)
{
    VECTOR_EACH(series, &batch->used) {
        struct series_weight *entry = MAP_PUT(&scale->weights, (uintptr_t)*series, 0);
        entry->weight = entry->grain = fmax(weight * batch_worth_of(batch, *series), 1);
        entry->surplus = entry->weight * batch_surplus_of(batch, *series);
        /* What such a trace did not reach is more of the same, with the same odds at each branch. */
        if (trace_class_fills_records((*series)->trace_class)) {
            entry->weight += entry->surplus;
            entry->surplus = 0;
        }
        entry->from_stacks = batch->from_stacks;
        entry->is_dithered = batch->weighs_traces;
        enum sample_source source = batch->from_stacks ? (*series)->event.source : SOURCE_TIMER;
        scale->samples_by_source[source] += (*series)->samples;
        scale->branches_by_source[source] += (*series)->branch_entries;
    }
    scale->samples += batch->samples;
    if (!batch->weighs_traces)
        return;
    double per_nanosecond = weight * share_of(batch->amount, batch->cpu_time);
    VECTOR_EACH(series, &batch->all)
        if (stands_in_for_traces(batch, *series))
            MAP_PUT(&scale->weights, (uintptr_t)*series, 0)->per_untraced = per_nanosecond;
    scale->weighs_traces = true;
    scale->ranges_of_trace += per_nanosecond * (double)batch->lead.cpu_time;
}

/* The finest series keeps its counts, so that none is rounded away. */
static void set_weights(struct scale *scale, const batch_map *batches, bool by_time)
{
    double finest_batch = INFINITY, finest = INFINITY;
    VECTOR_EACH(batch, batches) {
        finest_batch = fmin(finest_batch, batch->unit);
        VECTOR_EACH(series, &batch->used)
            finest = fmin(finest, batch->unit * fmax(batch_worth_of(batch, *series), LEAST_WORTH));
        scale->from_stacks |= batch->from_stacks;
    }
    VECTOR_EACH(batch, batches) {
        weigh_batch(scale, batch, batch->unit / finest);
        add_note(scale, batch, batch->unit / finest_batch, by_time);
    }
    scale->ranges_of_trace /= (double)MAX_OF(scale->samples_by_source[SOURCE_SOFTWARE], 1);
}

struct error *scale_choose(struct scale *scale, const struct counts *counts, enum scale_use use, string_list events,
                           struct warnings *warnings)
{
    scale_deinit(scale);
    *scale = (struct scale){0};
    TRY(events_check(events, counts, warnings));
    AUTO_VECTOR series_list chosen = events_for_profile(events, counts, warnings);
    CLEANUP(batches_deinit) batch_map batches = batches_find(counts, &chosen, use);
    if (batches.count == 0)
        return error_detail(error_new("the recording holds no samples"),
                            "The program ran too briefly, or was idle. Give it a few seconds of real work.");
    bool by_time = find_families(&batches) > 1;
    VECTOR_EACH(batch, &batches)
        if (by_time && batch->family == batch)
            TRY(measure_in_time(&batches, batch));
    set_weights(scale, &batches, by_time);
    measure_untraced(scale, &batches);
    return NULL;
}

struct series_weight scale_of_series(const struct scale *scale, const struct series *series)
{
    const struct series_weight *entry = MAP_FIND(&scale->weights, (uintptr_t)series, 0);
    return entry ? *entry : (struct series_weight){0};
}

double scale_weight(const struct scale *scale, const struct series *series)
{
    return scale_of_series(scale, series).weight;
}

bool scale_uses_stacks(const struct scale *scale, const struct series *series)
{
    return scale_of_series(scale, series).from_stacks;
}

static uint64_t multiply(double weight, uint64_t count, double rounding)
{
    if (weight == 1)
        return count;
    double scaled = (double)count * weight + rounding;
    return scaled >= 0x1p64 ? UINT64_MAX : (uint64_t)scaled;
}

uint64_t scale_count(double weight, uint64_t count)
{
    return multiply(weight, count, 0.5);
}

uint64_t scale_count_of(const struct series_weight *weight, uint64_t count, uint64_t key)
{
    double dither = ((double)(hash_pair(key, 1) >> 56) + 0.5) / 256;
    return multiply(weight->weight, count, weight->is_dithered ? dither : 0.5);
}

uint64_t scale_amount(const struct scale *scale, const struct tally *tally)
{
    struct series_weight weight = scale_of_series(scale, tally->series);
    uint64_t amount =
        scale_count(weight.weight + weight.surplus, weight.from_stacks ? tally->range_total : tally->samples);
    if (weight.per_untraced <= 0)
        return amount;
    CLEANUP(tally_view_deinit) struct tally_view view = {0};
    tally = tally_open_addresses(tally, &view);
    VECTOR_EACH(tick, &tally->addresses)
        add_to_count(&amount, scale_untraced(&weight, tick));
    return amount;
}

const char *scale_unit(const struct scale *scale)
{
    if (!scale->from_stacks)
        return "samples";
    return scale->samples_by_source[SOURCE_TIMER] ? "ranges and samples" : "ranges";
}

void scale_deinit(struct scale *scale)
{
    MAP_DEINIT(&scale->weights);
    string_vector_deinit(&scale->notes);
}
