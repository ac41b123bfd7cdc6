#include "counts/call_stacks.h"

#include "collect/sample.h"

const char *call_stacks_name(struct call_stacks *all, const char *name)
{
    return name ? interner_string(&all->names, name) : NULL;
}

uint32_t call_stacks_number(struct call_stacks *all, struct stack_frame frame)
{
    return (uint32_t)interner_add(&all->frames, &frame, sizeof frame);
}

size_t call_stacks_add(struct call_stacks *all, const struct call_stack *stack, struct stack_sum sum)
{
    size_t number = interner_add(&all->stacks, stack, call_stack_size(stack->depth));
    if (number == all->sums.count)
        VECTOR_PUSH(&all->sums, (struct stack_sum){0});
    struct stack_sum *total = &all->sums.items[number];
    total->samples = add_saturating(total->samples, sum.samples);
    total->period_sum = add_saturating(total->period_sum, sum.period_sum);
    return number;
}

void call_stacks_add_pair(struct call_stacks *all, const struct series *series, const struct module *program,
                          uint32_t callee, uint32_t caller, struct stack_sum sum)
{
    AUTO_FREE struct call_stack *pair = memory_zeroed(1, call_stack_size(2));
    *pair = (struct call_stack){series, program, .pid = PID_UNKNOWN, .tid = TID_OF_CALL_PAIRS, .depth = 2};
    pair->frames[0] = callee;
    pair->frames[1] = caller;
    call_stacks_add(all, pair, sum);
}

void call_stacks_absorb(struct call_stacks *all, const struct call_stacks *other,
                        const void *(*equal_of)(const void *context, const void *original), const void *context)
{
    AUTO_FREE uint32_t *numbers = memory_zeroed(other->frames.entries.count + 1, sizeof *numbers);
    for (size_t i = 0; i < other->frames.entries.count; i++) {
        const struct stack_frame *frame = other->frames.entries.items[i].bytes;
        numbers[i] = call_stacks_number(all, (struct stack_frame){equal_of(context, frame->module), frame->place,
                                                                  call_stacks_name(all, frame->symbol),
                                                                  call_stacks_name(all, frame->path)});
    }
    AUTO_VECTOR u64_vector stack_numbers = {0};
    for (size_t i = 0; i < other->sums.count; i++) {
        const struct call_stack *original = call_stacks_at(other, i);
        AUTO_FREE struct call_stack *stack = memory_copy(original, call_stack_size(original->depth));
        stack->series = equal_of(context, stack->series);
        stack->program = equal_of(context, stack->program);
        stack->process_name = call_stacks_name(all, stack->process_name);
        stack->thread_name = call_stacks_name(all, stack->thread_name);
        for (size_t level = 0; level < stack->depth; level++)
            stack->frames[level] = numbers[stack->frames[level]];
        VECTOR_PUSH(&stack_numbers, call_stacks_add(all, stack, other->sums.items[i]));
    }
    for (size_t i = 0; stack_numbers.count && i < other->timed.count; i++) {
        struct timed_sample sample = other->timed.items[i];
        sample.stack = stack_numbers.items[sample.stack];
        VECTOR_PUSH(&all->timed, sample);
    }
    all->has_unknown_times |= other->has_unknown_times;
    slices_absorb(&all->slices, &other->slices, stack_numbers.items, equal_of, context);
}

void call_stacks_deinit(struct call_stacks *all)
{
    interner_deinit(&all->stacks);
    interner_deinit(&all->frames);
    interner_deinit(&all->names);
    VECTOR_DEINIT(&all->sums);
    VECTOR_DEINIT(&all->timed);
    slices_deinit(&all->slices);
}
