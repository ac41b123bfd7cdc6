/* The distinct call stacks of samples, as places in modules, with how often each was seen. All zeros is empty. */
#pragma once

#include "counts/slices.h"

/* These two have no padding, since stacks are compared as bytes. Their strings are interned in call_stacks.names. */
struct stack_frame {
    const struct module *module; /* NULL if unmapped */
    uint64_t place;              /* the address itself unless the module is a file or the kernel */
    const char *symbol, *path;   /* where the recording names the frame; else NULL */
};

struct call_stack {
    const struct series *series;
    const struct module *program;
    const char *process_name, *thread_name; /* or NULL */
    int32_t pid, tid;
    uint32_t is_broken; /* its outer frames are missing */
    uint32_t depth;
    uint32_t frames[]; /* numbers in call_stacks.frames, leaf first; all but the leaf are return addresses */
};

enum {
    /* The thread of what is no sample's stack, but a place in a function and that function's return address. */
    TID_OF_CALL_PAIRS = -3
};

struct stack_sum {
    uint64_t samples, period_sum;
};

struct timed_sample {
    uint64_t time; /* nanoseconds after its recording's first sample */
    uint64_t period;
    size_t stack;
};

struct call_stacks {
    struct interner stacks, frames, names;
    VECTOR(struct stack_sum) sums;     /* one for each stack */
    VECTOR(struct timed_sample) timed; /* only if the counts keep times */
    struct slices slices;              /* likewise */
    bool has_unknown_times;            /* some of `timed` came without a time, and are at 0 */
};

/* NULL stays NULL. */
const char *call_stacks_name(struct call_stacks *all, const char *name);
/* Finds or adds a frame. */
uint32_t call_stacks_number(struct call_stacks *all, struct stack_frame frame);
/* Returns the stack's number. */
size_t call_stacks_add(struct call_stacks *all, const struct call_stack *stack, struct stack_sum sum);
/* The frames are numbers. Such pairs give the targets of indirect calls, and no view shows them. */
void call_stacks_add_pair(struct call_stacks *all, const struct series *series, const struct module *program,
                          uint32_t callee, uint32_t caller, struct stack_sum sum);
/* `equal_of` gives the counterpart of one of other's modules or series. */
void call_stacks_absorb(struct call_stacks *all, const struct call_stacks *other,
                        const void *(*equal_of)(const void *context, const void *original), const void *context);
void call_stacks_deinit(struct call_stacks *all);

static inline const struct call_stack *call_stacks_at(const struct call_stacks *all, size_t index)
{
    return all->stacks.entries.items[index].bytes;
}

static inline const struct stack_frame *call_stacks_frame(const struct call_stacks *all, const struct call_stack *stack,
                                                          size_t level)
{
    return all->frames.entries.items[stack->frames[level]].bytes;
}

static inline size_t call_stack_size(size_t depth)
{
    return sizeof(struct call_stack) + depth * sizeof(uint32_t);
}
