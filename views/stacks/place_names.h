/* Names single places in modules as the frames of call stacks are named: add them all, resolve once, then look up. */
#pragma once

#include "views/stacks/stack_table.h"

/* All zeros is empty. */
struct place_names {
    struct call_stacks places; /* each a stack of one frame */
    struct stack_table table;  /* the same stacks, with what is inlined there */
};

/* Finds or adds, and returns the place's number. The frame's strings must outlive this. */
size_t place_names_add(struct place_names *names, struct stack_frame frame);
MUST_USE struct error *place_names_resolve(struct place_names *names, struct module_files *files);
void place_names_deinit(struct place_names *names);

/* At least 1. */
static inline size_t place_names_depth(const struct place_names *names, size_t place)
{
    return names->table.stacks.items[place].depth;
}

/* Level 0 is the innermost. */
static inline const struct named_frame *place_names_frame(const struct place_names *names, size_t place, size_t level)
{
    const struct named_stack *stack = &names->table.stacks.items[place];
    return stack_table_frame(&names->table, stack, stack->depth - 1 - level);
}
