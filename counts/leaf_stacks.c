#include "counts/leaf_stacks.h"

#include "base/file.h"
#include "counts/shelf.h"

struct keyed_sum {
    uint64_t first, second;
    struct stack_sum sum;
};

/* What has a stack so far. */
struct covered {
    MAP(struct keyed_sum) series, groups; /* a group is a series and a program */
    MAP(struct keyed_sum) leaves;         /* by the numbers of group and frame */
};

static void add_sum(struct keyed_sum *to, struct stack_sum more)
{
    add_to_count(&to->sum.samples, more.samples);
    add_to_count(&to->sum.period_sum, more.period_sum);
}

static struct stack_sum rest_of(struct stack_sum whole, struct stack_sum part)
{
    return (struct stack_sum){whole.samples - MIN_OF(whole.samples, part.samples),
                              whole.period_sum - MIN_OF(whole.period_sum, part.period_sum)};
}

static struct keyed_sum *leaf_of(struct covered *covered, const struct series *series, const struct module *program,
                                 uint32_t frame)
{
    const struct keyed_sum *group = MAP_PUT(&covered->groups, (uintptr_t)series, (uintptr_t)program);
    return MAP_PUT(&covered->leaves, (uint64_t)(group - covered->groups.items), frame);
}

/* Adds what the leaf lacks of `whole`, but no more than its series lacks. */
static void add_leaf(struct call_stacks *all, struct covered *covered, const struct series *series,
                     const struct module *program, struct stack_frame frame, struct stack_sum whole)
{
    struct keyed_sum *of_series = MAP_PUT(&covered->series, (uintptr_t)series, 0);
    struct stack_sum most = rest_of((struct stack_sum){series->samples, series->period_sum}, of_series->sum);
    if (!most.samples)
        return;
    uint32_t number = call_stacks_number(all, frame);
    struct stack_sum sum = rest_of(whole, leaf_of(covered, series, program, number)->sum);
    sum = (struct stack_sum){MIN_OF(sum.samples, most.samples), MIN_OF(sum.period_sum, most.period_sum)};
    if (!sum.samples)
        return;
    const char *name = program ? call_stacks_name(all, path_base_name(program->path)) : NULL;
    AUTO_FREE struct call_stack *stack = memory_zeroed(1, call_stack_size(1));
    *stack = (struct call_stack){series, program, name, name, PID_UNKNOWN, PID_UNKNOWN, .depth = 1};
    stack->frames[0] = number;
    call_stacks_add(all, stack, sum);
    add_sum(of_series, sum);
}

void leaf_stacks_add(struct counts *counts, const struct counts_request *request)
{
    if (!request->keeps_call_stacks)
        return;
    struct call_stacks *all = &counts->call_stacks;
    struct covered covered = {0};
    for (size_t i = 0; i < all->sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(all, i);
        if (stack->tid == TID_OF_CALL_PAIRS)
            continue;
        add_sum(MAP_PUT(&covered.series, (uintptr_t)stack->series, 0), all->sums.items[i]);
        if (stack->depth)
            add_sum(leaf_of(&covered, stack->series, stack->program, stack->frames[0]), all->sums.items[i]);
    }
    VECTOR_EACH(tally, &counts->tallies) {
        CLEANUP(tally_view_deinit) struct tally_view view = {0};
        const struct tally *opened = tally_open_addresses(*tally, &view);
        VECTOR_EACH(address, &opened->addresses)
            add_leaf(all, &covered, (*tally)->series, (*tally)->program,
                     (struct stack_frame){.module = (*tally)->module, .place = address->place},
                     (struct stack_sum){address->count, address->period_sum});
    }
    /* What is left fell outside every mapping. */
    VECTOR_EACH(series, &counts->series)
        if (request->keeps_off_cpu || !(*series)->event.is_off_cpu)
            add_leaf(all, &covered, *series, NULL, (struct stack_frame){0}, (struct stack_sum){UINT64_MAX, UINT64_MAX});
    MAP_DEINIT(&covered.series);
    MAP_DEINIT(&covered.groups);
    MAP_DEINIT(&covered.leaves);
}
