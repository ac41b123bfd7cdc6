#include "fleet/pull/query.h"

#include "counts/scale/scale.h"
#include "fleet/store/keys.h"

#include <string.h>
#include <strings.h>

uint64_t entry_middle(const struct counts_entry *entry)
{
    uint64_t hour_end = add_saturating(entry->start - entry->start % HOUR_NS, HOUR_NS - 1);
    return MIN_OF(entry->start / 2 + entry->end / 2, hour_end);
}

/* Spares requests for windows that their keys rule out. Beside packs all are needed, to tell what those hold. */
static void drop_distant_windows(struct partition *partition, struct time_range range)
{
    size_t kept = 0;
    VECTOR_EACH(window, &partition->windows) {
        struct key_parts parts;
        bool is_distant =
            !partition->packs.count && key_parse(window->key, &parts) &&
            (add_saturating(parts.start, HOUR_NS) < range.since || (range.until && parts.start > range.until));
        if (is_distant)
            free(window->key);
        else
            partition->windows.items[kept++] = *window;
    }
    partition->windows.count = kept;
}

struct error *query_partitions(const struct query *query, struct store *store, partitions *found,
                               struct warnings *warnings)
{
    CLEANUP(string_vector_deinit) string_vector services = {0};
    TRY(catalog_services(store, &services));
    VECTOR_EACH(service, &services) {
        bool takes;
        TRY(selector_takes_value(query->selector, "service", *service, &takes));
        TRY(takes ? catalog_partitions(store, *service, query->range, found, warnings) : NULL);
    }
    if (query->range.since || query->range.until)
        VECTOR_EACH(partition, found)
            drop_distant_windows(partition, query->range);
    return NULL;
}

struct error *query_judge_entry(const struct query *query, const struct counts_entry *entry, enum window_fate *fate)
{
    uint64_t middle = entry_middle(entry);
    *fate = WINDOW_OTHER_TIME;
    if (middle < query->range.since || (query->range.until && middle >= query->range.until))
        return NULL;
    bool takes;
    TRY(selector_takes(query->selector, &entry->labels, &takes));
    *fate = takes ? WINDOW_TAKEN : WINDOW_OTHER_LABELS;
    return NULL;
}

bool query_chooses_builds(const struct query *query)
{
    return query->build_ids.count || selector_mentions(query->selector, BUILD_ID_LABEL);
}

struct build_verdict {
    uint64_t module, unused_key;
    bool is_named, is_selected; /* by --build-id, and by the selector */
};

struct build_filter {
    MAP(struct build_verdict) verdicts;  /* of every module, and of none */
    MAP(struct address_count) kept, all; /* samples by series */
};

static void build_filter_deinit(struct build_filter *filter)
{
    MAP_DEINIT(&filter->verdicts);
    MAP_DEINIT(&filter->kept);
    MAP_DEINIT(&filter->all);
}

static struct error *judge_module(struct build_filter *filter, const struct query *query, const struct module *module)
{
    struct build_id_text id = module ? build_id_format(&module->build_id) : (struct build_id_text){0};
    struct build_verdict *verdict = MAP_PUT(&filter->verdicts, (uintptr_t)module, 0);
    verdict->is_named = !query->build_ids.count;
    VECTOR_EACH(start, &query->build_ids)
        verdict->is_named |= strncasecmp(id.text, *start, MIN_OF(strlen(*start), 2 * (size_t)BUILD_ID_PERF_BYTES)) == 0;
    return selector_takes_value(query->selector, BUILD_ID_LABEL, id.text, &verdict->is_selected);
}

/* Naming a program takes its libraries too. Naming a library takes it in every program. */
static bool takes(struct build_filter *filter, const struct module *program, const struct module *module)
{
    struct build_verdict of_program = *MAP_PUT(&filter->verdicts, (uintptr_t)program, 0);
    return of_program.is_selected &&
           (of_program.is_named || MAP_PUT(&filter->verdicts, (uintptr_t)module, 0)->is_named);
}

static void keep_tallies(struct build_filter *filter, struct counts *counts)
{
    CLEANUP(counts_deinit) struct counts kept = {0};
    VECTOR_EACH(each, &counts->tallies) {
        struct tally *tally = *each;
        add_to_count(&MAP_PUT(&filter->all, (uintptr_t)tally->series, 0)->count, tally->samples);
        if (!takes(filter, tally->program, tally->module))
            continue;
        add_to_count(&MAP_PUT(&filter->kept, (uintptr_t)tally->series, 0)->count, tally->samples);
        *counts_tally(&kept, tally->module, tally->program, tally->series) = *tally;
        *tally = (struct tally){0};
    }
    counts_remove_tallies(counts);
    VECTOR_EACH(each, &kept.tallies) {
        *counts_tally(counts, (*each)->module, (*each)->program, (*each)->series) = **each;
        **each = (struct tally){0};
    }
}

static void keep_stacks(struct build_filter *filter, struct call_stacks *all)
{
    struct call_stacks before = {.stacks = all->stacks, .frames = all->frames};
    before.sums = all->sums;
    *all = (struct call_stacks){.frames = all->frames, .names = all->names};
    for (size_t i = 0; i < before.sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(&before, i);
        if (takes(filter, stack->program, stack->depth ? call_stacks_frame(&before, stack, 0)->module : NULL) &&
            stack->series->samples)
            call_stacks_add(all, stack, before.sums.items[i]);
    }
    interner_deinit(&before.stacks);
    VECTOR_DEINIT(&before.sums);
}

static void cut_totals(struct build_filter *filter, struct counts *counts)
{
    uint64_t samples = 0;
    size_t kept = 0;
    VECTOR_EACH(each, &counts->series) {
        struct series *series = *each;
        if (MAP_FIND(&filter->kept, (uintptr_t)series, 0)) {
            series->event.index = kept;
            counts->series.items[kept++] = series;
        }
        double share = share_of(MAP_PUT(&filter->kept, (uintptr_t)series, 0)->count,
                                MAP_PUT(&filter->all, (uintptr_t)series, 0)->count);
        series->samples = scale_count(share, series->samples);
        series->branch_entries = scale_count(share, series->branch_entries);
        series->period_sum = scale_count(share, series->period_sum);
        series->cpu_time = scale_count(share, series->cpu_time);
        add_to_count(&samples, series->samples);
    }
    counts->series.count = kept;
    double share = share_of(samples, counts->samples);
    counts->samples = samples;
    counts->branch_entries = scale_count(share, counts->branch_entries);
    counts->ranges = scale_count(share, counts->ranges);
    counts->losses.lost_samples = scale_count(share, counts->losses.lost_samples);
    for (size_t i = 0; i < DROP_REASON_COUNT; i++)
        counts->dropped[i] = scale_count(share, counts->dropped[i]);
}

struct error *query_keep_builds(const struct query *query, struct counts *counts)
{
    CLEANUP(build_filter_deinit) struct build_filter filter = {0};
    TRY(judge_module(&filter, query, NULL));
    VECTOR_EACH(module, &counts->modules)
        TRY(judge_module(&filter, query, *module));
    keep_tallies(&filter, counts);
    cut_totals(&filter, counts);
    keep_stacks(&filter, &counts->call_stacks);
    return NULL;
}
