#include "fleet/pull/split_stacks.h"

#include "base/text.h"
#include "counts/leaf_stacks.h"
#include "fleet/store/keys.h"

static void mark_stacks(struct call_stacks *all, int32_t hour, const char *values)
{
    struct call_stacks before = {.stacks = all->stacks};
    before.sums = all->sums;
    *all = (struct call_stacks){.frames = all->frames, .names = all->names};
    for (size_t i = 0; i < before.sums.count; i++) {
        const struct call_stack *original = call_stacks_at(&before, i);
        AUTO_FREE struct call_stack *stack = memory_copy(original, call_stack_size(original->depth));
        stack->tid = hour;
        stack->thread_name = call_stacks_name(all, values);
        call_stacks_add(all, stack, before.sums.items[i]);
    }
    call_stacks_deinit(&before);
}

/* Each slice gets a call stack without frames or samples, which tells its program and labels. */
static void slice_tallies(struct counts *sliced, const struct counts *whole, int32_t hour, const char *values)
{
    struct counts own = {0};
    AUTO_MAP key_set modules = {0};
    const char *name = call_stacks_name(&own.call_stacks, values);
    VECTOR_EACH(tally, &whole->tallies) {
        struct call_stack mark = {(*tally)->series, (*tally)->program, NULL, name, PID_UNKNOWN, hour, false, 0};
        size_t stack = call_stacks_add(&own.call_stacks, &mark, (struct stack_sum){0});
        slices_add(&own.call_stacks.slices, (uint64_t)hour * HOUR_NS, stack, tally, 1);
        MAP_PUT(&modules, (uintptr_t)(*tally)->module, 0);
        MAP_PUT(&modules, (uintptr_t)(*tally)->program, 0);
    }
    VECTOR_EACH(module, &whole->modules)
        if (MAP_FIND(&modules, (uintptr_t)*module, 0))
            VECTOR_PUSH(&own.modules, *module);
    VECTOR_APPEND(&own.series, &whole->series);
    counts_absorb(sliced, &own);
}

struct error *split_stacks_add(struct counts *split, struct counts *sliced, const struct counts_file *file,
                               const struct counts_entry *entry, const struct query *query)
{
    CLEANUP(counts_deinit) struct counts whole = {0};
    struct counts_sum *sum = counts_sum_create(
        &(struct counts_sum_options){.keeps_call_stacks = true, .skips_call_pairs = true, .forgets_pids = true});
    struct error *error = counts_sum_add(sum, file, entry, 1);
    counts_sum_finish(sum, &whole);
    counts_sum_destroy(sum);
    TRY(error);
    leaf_stacks_add(&whole, &(struct counts_request){.keeps_call_stacks = true, .keeps_off_cpu = true});
    CLEANUP(buffer_deinit) struct buffer values = {0};
    VECTOR_EACH(label, query->split_labels)
        buffer_format(&values, "%s\n", text_or_empty(key_label(&entry->labels, *label)));
    int32_t hour = (int32_t)(entry->start / HOUR_NS);
    mark_stacks(&whole.call_stacks, hour, buffer_as_string(&values));

    struct counts stacks = {.call_stacks = whole.call_stacks};
    whole.call_stacks = (struct call_stacks){0};
    VECTOR_APPEND(&stacks.modules, &whole.modules);
    VECTOR_EACH(series, &whole.series) {
        (*series)->samples = (*series)->branch_entries = (*series)->period_sum = (*series)->cpu_time = 0;
        VECTOR_PUSH(&stacks.series, *series);
    }
    counts_absorb(split, &stacks);
    TRY(query_chooses_builds(query) ? query_keep_builds(query, &whole) : NULL);
    if (!sliced->call_stacks.slices.are_too_many)
        slice_tallies(sliced, &whole, hour, buffer_as_string(&values));
    return NULL;
}
