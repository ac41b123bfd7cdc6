/* Finds a thread's callers from its registers and a copy of its stack. */
#pragma once

#include "base/vector.h"
#include "binary/unwind/unwind_table.h"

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

/* Tells what the process has at an address. */
struct unwind_space {
    struct unwind_place (*find)(void *context, uint64_t address);
    void *context;
};

static inline void unwind_state_set(struct unwind_state *state, unsigned number, uint64_t value)
{
    state->registers[number] = value;
    state->known |= UINT64_C(1) << number;
}

/*
 * Appends the thread's address and then return addresses, until `frames` has `most`. A frame that a signal interrupted
 * is given as its address plus 1, so that it too lies just after the byte that names it. Code without a rule is taken
 * to keep a frame pointer. Returns whether the outermost frame was reached.
 */
bool unwind_stack(const struct unwind_state *state, struct unwind_space space, size_t most, u64_vector *frames);
