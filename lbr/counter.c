#include "lbr/counter.h"

#include "lbr/chain_counter.h"
#include "lbr/data_counter.h"
#include "lbr/path_counter.h"
#include "lbr/stacks.h"

#include <string.h>

struct counter {
    struct processes processes;
    struct stack_counter stacks;
    struct data_counter data;
    struct path_counter paths;
    struct chain_counter chains;
    struct counts counts;                 /* its modules and series may still turn out equal */
    VECTOR(struct series *) event_series; /* by event index; NULL before the event's first sample */
    bool has_mappings;
    struct module unmapped;
    struct address_space flat, empty; /* what samples see until there is a mapping */
};

struct counter *counter_create(void)
{
    struct counter *counter = NEW(struct counter);
    counter->unmapped = (struct module){.kind = MODULE_UNMAPPED, .path = "[unmapped]"};
    /* Address 0 stands for an end that the hardware withheld. */
    address_space_map(&counter->flat, &(struct region){.start = 1, .end = UINT64_MAX, .module = &counter->unmapped});
    return counter;
}

void counter_count_like(struct counter *counter, const struct counts *counts)
{
    counter->counts.keeps_paths = counts->keeps_paths;
    counter->counts.keeps_off_cpu = counts->keeps_off_cpu;
    counter->counts.keeps_data_accesses = counts->keeps_data_accesses;
    counter->counts.keeps_call_stacks = counts->keeps_call_stacks;
    counter->counts.keeps_callers = counts->keeps_callers;
    counter->counts.filter = counts->filter;
    counter->chains.reader.search = counts->search;
}

static struct series *series_of(struct counter *counter, const struct event *event)
{
    while (counter->event_series.count <= event->index)
        VECTOR_PUSH(&counter->event_series, NULL);
    struct series **series = &counter->event_series.items[event->index];
    if (!*series) {
        *series = ARENA_NEW(&counter->counts.arena, struct series);
        (*series)->event = *event;
    }
    return *series;
}

static void count_address(struct counts *counts, const struct view *view, const struct series *series,
                          const struct sample *sample)
{
    const struct region *region = view_find(view, sample->ip);
    if (!region) {
        counts->dropped[DROP_UNMAPPED_SAMPLE]++;
        return;
    }
    struct tally *tally = counts_tally(counts, region->module, view_program(view, region), series);
    tally->samples++;
    tally->period_sum = add_saturating(tally->period_sum, sample->period);
    struct address_count *address = MAP_PUT(&tally->addresses, sample->ip + region->bias, 0);
    address->count++;
    address->period_sum = add_saturating(address->period_sum, sample->period);
    address->latency_sum = add_saturating(address->latency_sum, sample->latency);
    if (sample->data_source || sample->latency) {
        struct load_count *load = MAP_PUT(&tally->loads, address->place, sample->data_source);
        load->count++;
        load->latency_sum = add_saturating(load->latency_sum, sample->latency);
        load->with_latency += sample->latency > 0;
    }
}

void counter_add_sample(struct counter *counter, const struct view *view, const struct sample *sample)
{
    struct series *series = series_of(counter, sample->event);
    series->samples++;
    series->branch_entries += sample->branch_count;
    series->depth = MAX_OF(series->depth, sample->branch_count);
    series->period_sum = add_saturating(series->period_sum, sample->period);
    /* No code ran in that time, so only views have a use for it. */
    if (sample->event->is_off_cpu && !counter->counts.keeps_off_cpu)
        return;
    counter->counts.samples++;
    counter->counts.branch_entries += sample->branch_count + sample->untaken_count;
    counter->counts.dropped[DROP_NOT_TAKEN] += sample->untaken_count;
    if (sample->branch_count < 2 && sample->event->source != SOURCE_TIMER)
        counter->counts.dropped[sample->branch_count ? DROP_SINGLE_ENTRY : DROP_EMPTY_STACK]++;

    count_address(&counter->counts, view, series, sample);
    stack_counter_add(&counter->stacks, &counter->counts, view, series, sample);
    bool names_callers = sample->event->source == SOURCE_TIMER && (sample->chain_count > 1 || sample->user.stack);
    if (counter->counts.keeps_call_stacks || (counter->counts.keeps_callers && names_callers))
        chain_counter_add(&counter->chains, &counter->counts.call_stacks, view, series, sample);
    if (counter->counts.keeps_data_accesses)
        data_counter_add(&counter->data, &counter->counts.data_accesses, view, series, sample);
    if (counter->counts.keeps_paths)
        path_counter_add(&counter->paths, &counter->counts, view, series, sample);
}

static void count_sample(struct counter *counter, const struct record *record)
{
    const struct sample *sample = &record->sample;
    struct view view = counter->has_mappings ? processes_view(&counter->processes, sample)
                                             : (struct view){.user = &counter->flat, .kernel = &counter->empty};
    if (counter->counts.filter && !chain_counter_takes(&counter->chains, counter->counts.filter, &view, record)) {
        counter->counts.filtered_out++;
        return;
    }
    counter_add_sample(counter, &view, sample);
}

/* The recording has mappings after all, so the samples before the first one lay outside them. */
static void drop_early_samples(struct counter *counter)
{
    struct counts *counts = &counter->counts;
    stack_counter_flush(&counter->stacks, counts);
    counts_remove_tallies(counts);
    counts->dropped[DROP_UNMAPPED_SAMPLE] = counts->samples;
    counts->dropped[DROP_UNMAPPED_RANGE] = counts->ranges;
    counts->dropped[DROP_BACKWARD_RANGE] = counts->dropped[DROP_OVERSIZED_RANGE] = 0;
}

void counter_add(struct counter *counter, const struct record *record)
{
    if (record->kind == RECORD_SAMPLE) {
        count_sample(counter, record);
        return;
    }
    if (record->kind == RECORD_MAPPING && !counter->has_mappings) {
        drop_early_samples(counter);
        counter->has_mappings = true;
    }
    processes_apply(&counter->processes, record);
    if (counter->counts.keeps_data_accesses)
        data_counter_follow(&counter->data, record);
    if (counter->counts.filter || counter->counts.keeps_call_stacks)
        chain_counter_follow(&counter->chains, &counter->counts.call_stacks, record);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(const struct module *const *)a)->path, (*(const struct module *const *)b)->path);
}

struct used_module {
    uint64_t address, unused_key;
};

static void list_used_modules(struct counts *counts)
{
    MAP(struct used_module) used = {0};
    VECTOR_EACH(tally, &counts->tallies) {
        MAP_PUT(&used, (uintptr_t)(*tally)->module, 0);
        MAP_PUT(&used, (uintptr_t)(*tally)->program, 0);
    }
    VECTOR_EACH(frame, &counts->call_stacks.frames.entries)
        MAP_PUT(&used, (uintptr_t)((const struct stack_frame *)frame->bytes)->module, 0);
    VECTOR_EACH(stack, &counts->call_stacks.stacks.entries)
        MAP_PUT(&used, (uintptr_t)((const struct call_stack *)stack->bytes)->program, 0);
    VECTOR_EACH(module, &used)
        if (module->address)
            VECTOR_PUSH(&counts->modules, (struct module *)(uintptr_t)module->address);
    VECTOR_SORT(&counts->modules, compare_paths);
    MAP_DEINIT(&used);
}

void counter_finish(struct counter *counter, const struct recording_info *info, struct counts *counts)
{
    struct counts *own = &counter->counts;
    stack_counter_flush(&counter->stacks, own);
    stack_counter_deinit(&counter->stacks);

    module_table_settle(&counter->processes.modules, info);
    VECTOR_EACH(mapped, &counter->processes.modules.modules)
        VECTOR_PUSH(&own->modules, &(*mapped)->module);
    if (!counter->has_mappings)
        list_used_modules(own);
    VECTOR_EACH(module, &own->modules)
        (*module)->machine = machine_of_recording(info);

    for (size_t i = 0; i < counter->event_series.count; i++) {
        struct series *series = counter->event_series.items[i];
        if (series && i < info->events.count)
            series->event = *info->events.items[i];
        if (series)
            VECTOR_PUSH(&own->series, series);
    }
    counts_settle_series(own, info);
    own->losses = info->losses;
    VECTOR_PUSH(&own->fingerprints, fingerprint_of(info, own->filter));
    if (info->last_sample_time > info->first_sample_time)
        own->duration = info->last_sample_time - info->first_sample_time;
    counts_absorb(counts, own);
}

void counter_destroy(struct counter *counter)
{
    if (!counter)
        return;
    processes_deinit(&counter->processes);
    stack_counter_deinit(&counter->stacks);
    data_counter_deinit(&counter->data);
    path_counter_deinit(&counter->paths);
    chain_counter_deinit(&counter->chains);
    counts_deinit(&counter->counts);
    VECTOR_DEINIT(&counter->event_series);
    address_space_deinit(&counter->flat);
    free(counter);
}
