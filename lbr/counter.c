#include "lbr/counter.h"

#include "lbr/chain_counter.h"
#include "lbr/data_counter.h"
#include "lbr/path_counter.h"
#include "lbr/stacks.h"

#include <string.h>

struct event_series {
    uint64_t event_index, trace_class;
    struct series *series;
};

struct stub_rest {
    uint64_t tid, unused_key, untraced;
};

struct counter {
    struct counts_request request;
    struct processes processes;
    struct stack_counter stacks, slice_stacks;
    struct data_counter data;
    struct path_counter paths;
    struct chain_counter chains;
    struct counts counts; /* its modules and series may still turn out equal */
    MAP(struct event_series) event_series;
    MAP(struct stub_rest) stub_rests; /* of stubs whose tick is still to come */
    bool has_mappings;
    struct module unmapped;
    struct address_space flat, empty; /* what samples see until there is a mapping */
};

struct counter *counter_create(const struct counts_request *request)
{
    struct counter *counter = NEW(struct counter);
    counter->request = *request;
    counter->stacks.stays_small = request->spares_memory;
    counter->chains.keeps_times = request->keeps_times;
    counter->chains.reader.search = request->search;
    counter->paths = (struct path_counter){.reader = &counter->chains.reader, .spill = request->spill};
    counter->unmapped = (struct module){.kind = MODULE_UNMAPPED, .path = "[unmapped]"};
    /* Address 0 stands for an end that the hardware withheld. */
    address_space_map(&counter->flat, &(struct region){.start = 1, .end = UINT64_MAX, .module = &counter->unmapped});
    return counter;
}

static struct series *series_of(struct counter *counter, const struct event *event, uint8_t trace_class)
{
    struct series **series = &MAP_PUT(&counter->event_series, event->index, trace_class)->series;
    if (!*series) {
        *series = ARENA_NEW(&counter->counts.arena, struct series);
        (*series)->event = *event;
        (*series)->trace_class = trace_class;
    }
    return *series;
}

/* What address_count.weight_sum gains. */
static uint64_t weight_of(struct counter *counter, const struct series *series, const struct sample *sample,
                          struct trace_worth worth)
{
    if (worth.untraced)
        add_to_count(&MAP_PUT(&counter->stub_rests, (uint32_t)sample->tid, 0)->untraced, worth.untraced);
    if (series->event.source == SOURCE_SOFTWARE)
        return worth.surplus;
    const struct stub_rest *rest = MAP_FIND(&counter->stub_rests, (uint32_t)sample->tid, 0);
    if (!rest || !series_is_clock_ticks(series))
        return sample->latency;
    uint64_t untraced = add_saturating(sample->latency, rest->untraced);
    MAP_REMOVE(&counter->stub_rests, (uint32_t)sample->tid, 0);
    return untraced;
}

static void count_address(struct counts *counts, const struct view *view, const struct series *series,
                          const struct sample *sample, uint64_t weight)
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
    address->weight_sum = add_saturating(address->weight_sum, weight);
    bool has_latency = sample->latency && series->event.source != SOURCE_SOFTWARE && !series_is_clock_ticks(series);
    if (sample->data_source || has_latency) {
        struct load_count *load = MAP_PUT(&tally->loads, address->place, sample->data_source);
        load->count++;
        load->latency_sum = add_saturating(load->latency_sum, sample->latency);
        load->with_latency += sample->latency > 0;
    }
}

/* Counts the sample again on its own. It must be the last that the chain counter has timed. */
static void add_slice(struct counter *counter, const struct view *view, const struct series *series,
                      const struct sample *sample, uint64_t weight)
{
    struct call_stacks *all = &counter->counts.call_stacks;
    if (!counter->request.keeps_times || sample->event->is_off_cpu || all->slices.are_too_many)
        return;
    CLEANUP(counts_deinit) struct counts own = {0};
    count_address(&own, view, series, sample, weight);
    if (!own.tallies.count) {
        struct tally *unmapped = counts_tally(&own, NULL, NULL, series);
        unmapped->samples = 1;
        unmapped->period_sum = sample->period;
    }
    if (sample->branch_count && !sample->event->is_member) {
        stack_counter_add(&counter->slice_stacks, &own, view, series, sample);
        stack_counter_flush(&counter->slice_stacks, &own);
    }
    const struct timed_sample *timed = VECTOR_LAST(&all->timed);
    slices_add(&all->slices, timed->time, timed->stack, own.tallies.items, own.tallies.count);
}

void counter_add_sample(struct counter *counter, const struct view *view, const struct sample *sample)
{
    struct trace_worth worth =
        sample->event->source == SOURCE_SOFTWARE ? trace_worth_of(sample) : (struct trace_worth){0};
    struct series *series = series_of(counter, sample->event, worth.class);
    series->samples++;
    series->marked_exact += sample->is_exact;
    series->branch_entries += sample->branch_count;
    series->depth = MAX_OF(series->depth, sample->branch_count);
    series->period_sum = add_saturating(series->period_sum, sample->period);
    /* No code ran in that time, so only views have a use for it. */
    if (sample->event->is_off_cpu && !counter->request.keeps_off_cpu)
        return;
    counter->counts.samples++;
    counter->counts.branch_entries += sample->branch_count + sample->untaken_count;
    counter->counts.dropped[DROP_NOT_TAKEN] += sample->untaken_count;
    if (sample->branch_count < 2 && sample->event->source != SOURCE_TIMER)
        counter->counts.dropped[sample->branch_count ? DROP_SINGLE_ENTRY : DROP_EMPTY_STACK]++;

    uint64_t weight = weight_of(counter, series, sample, worth);
    count_address(&counter->counts, view, series, sample, weight);
    stack_counter_add(&counter->stacks, &counter->counts, view, series, sample);
    bool names_callers = sample->event->source == SOURCE_TIMER && (sample->chain_count > 1 || sample->user.stack);
    if (counter->request.keeps_call_stacks || (counter->request.keeps_callers && names_callers))
        chain_counter_add(&counter->chains, &counter->counts.call_stacks, view, series, sample);
    add_slice(counter, view, series, sample, weight);
    if (counter->request.keeps_data_accesses)
        data_counter_add(&counter->data, &counter->counts.data_accesses, view, series, sample);
    if (counter->request.keeps_paths)
        path_counter_add(&counter->paths, &counter->counts, view, series, sample);
}

void counter_add_call(struct counter *counter, const struct event *event, const struct sampled_call *call)
{
    struct call_stacks *all = &counter->counts.call_stacks;
    uint32_t callee = call_stacks_number(all, call->callee), caller = call_stacks_number(all, call->caller);
    call_stacks_add_pair(all, series_of(counter, event, TRACE_CLASS_MIXED), call->program, callee, caller,
                         (struct stack_sum){.samples = 1});
}

/* The sample is stored once, so a member adds to no total. Its branches and its memory access are the leader's. */
static void count_member(struct counter *counter, const struct view *view, struct sample sample,
                         struct member_count member)
{
    sample.event = member.event;
    sample.period = member.period;
    sample.data_source = sample.latency = 0;
    struct series *series = series_of(counter, member.event, TRACE_CLASS_MIXED);
    series->samples++;
    add_to_count(&series->period_sum, member.period);
    if (view_find(view, sample.ip))
        count_address(&counter->counts, view, series, &sample, 0);
    if (counter->request.keeps_call_stacks ||
        (counter->request.keeps_callers && (sample.chain_count > 1 || sample.user.stack)))
        chain_counter_add(&counter->chains, &counter->counts.call_stacks, view, series, &sample);
    add_slice(counter, view, series, &sample, 0);
}

static void count_sample(struct counter *counter, const struct record *record)
{
    const struct sample *sample = &record->sample;
    struct view view = counter->has_mappings ? processes_view(&counter->processes, sample)
                                             : (struct view){.user = &counter->flat, .kernel = &counter->empty};
    struct sample taken;
    if (counter->request.filter) {
        taken = *sample;
        sample = &taken;
        if (!chain_counter_takes(&counter->chains, counter->request.filter, &view, record->time, &taken)) {
            counter->counts.filtered_out++;
            return;
        }
    }
    counter_add_sample(counter, &view, sample);
    for (size_t i = 0; i < sample->member_count; i++)
        count_member(counter, &view, *sample, sample->members[i]);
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
    if (record->kind == RECORD_MAPPING && !record->mapping.is_link_time && !counter->has_mappings) {
        drop_early_samples(counter);
        counter->has_mappings = true;
    }
    processes_apply(&counter->processes, record);
    if (record->kind == RECORD_MAPPING && record->mapping.is_link_time)
        address_space_map(&counter->flat, address_space_find(&counter->processes.kernel.space, record->mapping.start));
    if (counter->request.keeps_data_accesses)
        data_counter_follow(&counter->data, record);
    if (counter->request.filter || counter->request.keeps_call_stacks)
        chain_counter_follow(&counter->chains, &counter->counts.call_stacks, record);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(const struct module *const *)a)->path, (*(const struct module *const *)b)->path);
}

static void list_used_modules(struct counts *counts)
{
    AUTO_MAP key_set used = {0};
    VECTOR_EACH(tally, &counts->tallies) {
        MAP_PUT(&used, (uintptr_t)(*tally)->module, 0);
        MAP_PUT(&used, (uintptr_t)(*tally)->program, 0);
    }
    VECTOR_EACH(frame, &counts->call_stacks.frames.entries)
        MAP_PUT(&used, (uintptr_t)((const struct stack_frame *)frame->bytes)->module, 0);
    VECTOR_EACH(stack, &counts->call_stacks.stacks.entries)
        MAP_PUT(&used, (uintptr_t)((const struct call_stack *)stack->bytes)->program, 0);
    VECTOR_EACH(module, &used)
        if (module->key)
            VECTOR_PUSH(&counts->modules, (struct module *)(uintptr_t)module->key);
    VECTOR_SORT(&counts->modules, compare_paths);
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

    MAP_SORT(&counter->event_series);
    VECTOR_EACH(each, &counter->event_series) {
        if (each->event_index < info->events.count)
            each->series->event = *info->events.items[each->event_index];
        VECTOR_PUSH(&own->series, each->series);
    }
    counts_settle_series(own, info);
    own->losses = info->losses;
    VECTOR_PUSH(&own->fingerprints, fingerprint_of(info, counter->request.filter));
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
    stack_counter_deinit(&counter->slice_stacks);
    data_counter_deinit(&counter->data);
    path_counter_deinit(&counter->paths);
    chain_counter_deinit(&counter->chains);
    counts_deinit(&counter->counts);
    MAP_DEINIT(&counter->event_series);
    MAP_DEINIT(&counter->stub_rests);
    VECTOR_DEINIT(&counter->flat.regions);
    free(counter);
}
