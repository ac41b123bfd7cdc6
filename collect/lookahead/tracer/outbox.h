/* Turns findings into perf records. For the main thread. */
#pragma once

#include "collect/lookahead/tracer/finding.h"

enum {
    EVENT_TRACES,
    EVENT_TICKS,
    EVENT_COUNT
};

/* A process since its last exec. */
struct outbox_process {
    uint64_t pid, unused;
    bool is_open; /* its ticks need wait no longer */
    finding_vector waiting;
};

struct outbox {
    struct live_event events[EVENT_COUNT];
    struct buffer samples;
    VECTOR(struct stack_copy *) stacks; /* one for each sample, or NULL */
    MAP(struct outbox_process) processes;
    uint64_t flush_time;
};

/* `ticks` is the event as the kernel has it, or NULL if there is none. */
void outbox_init(struct outbox *outbox, const struct live_event *ticks, uint64_t tick_period, bool call_chains);
/*
 * Adds the branch stack if there is one, and after it the tick. Takes the finding over. llvm-profgen takes an address
 * before a process's first branch stack for a call chain, and then writes an empty profile. So early ticks wait for
 * that stack, and take its time.
 */
void outbox_add(struct outbox *outbox, struct finding finding);
/* The process exits at this time, so its ticks can wait no longer. */
void outbox_end_process(struct outbox *outbox, pid_t pid, uint64_t time);
/*
 * The same for an exec. A few waiting ticks, from just after a fork, are dropped, since they would stand before the new
 * program's first stack. Returns how many.
 */
size_t outbox_exec_process(struct outbox *outbox, pid_t pid, uint64_t time);
/* `time` is when the rings began to be read for this round. */
MUST_USE struct error *outbox_flush(struct outbox *outbox, const struct tracer_setup *setup, uint64_t time,
                                    bool is_last);
void outbox_deinit(struct outbox *outbox);
