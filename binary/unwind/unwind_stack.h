/* Finds a thread's callers from its registers and a copy of its stack. */
#pragma once

#include "base/vector.h"
#include "binary/unwind/frame_growth.h"
#include "binary/unwind/frame_shape.h"

struct unwind_state {
    const struct unwind_machine *machine;
    uint64_t registers[UNWIND_REGISTERS + 1]; /* and the CFA */
    uint64_t known;                           /* a bit for each */
    const uint8_t *stack;                     /* borrowed */
    uint64_t stack_start, stack_size;
};

struct unwind_place {
    bool is_code;
    struct unwind_table *table; /* NULL if the code has none */
    uint64_t offset;
};

/* Tells what the instructions of an x86-64 process show. Generated code is that without a table. */
struct unwind_code {
    struct frame_shape (*shape_at)(void *context, uint64_t address, enum frame_moment moment, bool is_generated);
    bool (*may_follow_call)(void *context, uint64_t address);
    /* As frame_growth_since_prologue(). */
    struct frame_growth (*growth_at)(void *context, struct unwind_table *table, uint64_t bias, uint64_t address);
    void *context;
};

/* Tells what the process has at an address. */
struct unwind_space {
    struct unwind_place (*find)(void *context, uint64_t address);
    void *context;
    const struct unwind_code *code; /* NULL unless the process is running */
};

static inline void unwind_state_set(struct unwind_state *state, unsigned number, uint64_t value)
{
    state->registers[number] = value;
    state->known |= UINT64_C(1) << number;
}

/* The return address of the innermost frame alone. False if it lies beyond the copy of the stack. */
bool unwind_return_by_rule(const struct unwind_state *state, const struct unwind_rule *rule, uint64_t *address);
/* The same, by a formula without operations that gives it from the thread's own registers. */
bool unwind_return_by_formula(const struct unwind_state *state, const struct unwind_formula *formula,
                              uint64_t *address);

/*
 * Appends the thread's address and then return addresses, until `frames` has `most`. A frame that a signal interrupted
 * is given as its address plus 1, so that it too lies just after the byte that names it. Code without a rule is taken
 * to keep a frame pointer, unless its instructions show otherwise. Returns whether the outermost frame was reached,
 * with no step in doubt.
 */
bool unwind_stack(const struct unwind_state *state, struct unwind_space space, size_t most, u64_vector *frames);
