#include "convert/scale.h"

#include "base/text.h"
#include "convert/batch.h"

#include <math.h>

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

/* A software stack and its tick stand for the same time, so what the ticks have beyond that was not traced. */
static double untraced_share(const batch_map *batches)
{
    uint64_t total = 0, untraced = 0;
    VECTOR_EACH(batch, batches) {
        uint64_t ticked = batch->cpu_time;
        if (batch->from_stacks && batch->used.items[0]->event.source == SOURCE_SOFTWARE)
            VECTOR_EACH(series, &batch->all)
                ticked = MAX_OF(ticked, (*series)->cpu_time);
        total = add_saturating(total, ticked);
        untraced = add_saturating(untraced, ticked - batch->cpu_time);
    }
    return share_of(untraced, total);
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

/* The finest batch keeps its counts, so that none is rounded away. */
static void set_weights(struct scale *scale, const batch_map *batches, bool by_time)
{
    double finest = INFINITY;
    VECTOR_EACH(batch, batches) {
        finest = fmin(finest, batch->unit);
        scale->from_stacks |= batch->from_stacks;
    }
    VECTOR_EACH(batch, batches) {
        double weight = batch->unit / finest;
        VECTOR_EACH(series, &batch->used) {
            struct series_weight *entry = MAP_PUT(&scale->weights, (uintptr_t)*series, 0);
            entry->weight = weight;
            entry->from_stacks = batch->from_stacks;
            enum sample_source source = batch->from_stacks ? (*series)->event.source : SOURCE_TIMER;
            scale->samples_by_source[source] += (*series)->samples;
            scale->branches_by_source[source] += (*series)->branch_entries;
        }
        scale->samples += batch->samples;
        add_note(scale, batch, weight, by_time);
    }
}

static struct error *choose(struct scale *scale, const struct counts *counts, bool may_use_stacks)
{
    CLEANUP(batches_deinit) batch_map batches = batches_find(counts, may_use_stacks);
    if (batches.count == 0)
        return error_detail(error_new("the recording holds no samples"),
                            "The program ran too briefly, or was idle. Give it a few seconds of real work.");
    bool by_time = find_families(&batches) > 1;
    VECTOR_EACH(batch, &batches)
        if (by_time && batch->family == batch)
            TRY(measure_in_time(&batches, batch));
    set_weights(scale, &batches, by_time);
    scale->untraced = untraced_share(&batches);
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

bool scale_uses_stacks(const struct scale *scale, const struct series *series)
{
    const struct series_weight *entry = MAP_FIND(&scale->weights, (uintptr_t)series, 0);
    return entry && entry->from_stacks;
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
    return scale_count(scale_weight(scale, tally->series),
                       scale_uses_stacks(scale, tally->series) ? tally->range_total : tally->samples);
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
