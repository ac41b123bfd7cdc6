/* How much x86-64 code pushes on its way from one instruction to another. */
#pragma once

#include "binary/unwind/stack_effect.h"
#include "binary/unwind/unwind_table.h"

struct frame_growth {
    bool is_known; /* all paths agree, and none has a variable amount */
    bool saves_frame_pointer;
    int64_t bytes;
};

/* It follows the code from `start` up to `end`, which is not before `goal`. */
struct frame_growth frame_growth_between(struct memory_reader code, uint64_t start, uint64_t goal, uint64_t end);
/*
 * Since the function set its frame pointer, which so follows from the stack pointer. The address is in the function or
 * just after a call, and `bias` turns addresses into the table's offsets.
 */
struct frame_growth frame_growth_since_prologue(struct memory_reader code, struct unwind_table *table, uint64_t bias,
                                                uint64_t address);
