/* The registers and the top of the stack that a sample can hold, and the call chains that are made of them. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "binary/unwind/unwind_stack.h"
#include "collect/sample.h"

#include <linux/perf_event.h>

enum {
    DEFAULT_STACK_KIB = 60,
    MOST_UNWOUND_FRAMES = 4096,
};

void user_state_request_registers(struct perf_event_attr *attr);
/* Makes an event copy what unwinding needs. It does nothing on a machine whose stacks cannot be unwound. */
void user_state_request(struct perf_event_attr *attr, uint64_t stack_kib);
/*
 * A precise sample has the address of the instruction that was counted, but the stack of the interrupt that came later.
 * Unwinding would apply the rules of one function to the frame of another. The kernel's own events ignore precise_ip.
 */
static inline bool user_state_comes_late(const struct perf_event_attr *attr)
{
    return attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}
/* Reads the two fields, if the event has them. */
struct user_state user_state_read(struct cursor *body, const struct perf_event_attr *attr);
/* Writes them for a thread of this machine whose other registers are unknown. An address of 0 is unknown too. */
void user_state_append_bare(struct buffer *record, const struct perf_event_attr *attr, uint64_t address,
                            uint64_t stack_pointer, const uint8_t *stack, size_t size);
/* False unless it is that of a 64-bit thread on x86-64 or AArch64. The result borrows the stack. */
bool user_state_prepare(const struct user_state *user, struct unwind_state *state);

/* A state that owns its stack. Release it with free(). */
struct stack_copy {
    struct unwind_state state;
    uint8_t bytes[];
};

struct stack_copy *stack_copy_create(const struct unwind_state *state);

/* How many entries of the sample's chain come before its user part. */
size_t chain_kernel_length(const struct sample *sample);

/* A chain whose outer frames are missing ends with a second PERF_CONTEXT_USER, which other readers pass over. */
static inline bool chain_is_marked_broken(const uint64_t *chain, size_t count)
{
    return count > 1 && chain[count - 1] == (uint64_t)PERF_CONTEXT_USER &&
           chain[count - 2] < (uint64_t)PERF_CONTEXT_MAX;
}
