/* Turns findings into perf records. For the main thread. */
#pragma once

#include "collect/lookahead/tracer/finding.h"

enum {
    EVENT_TRACES,
    EVENT_TICKS,
    EVENT_COUNT
};

struct outbox {
    struct live_event events[EVENT_COUNT];
    struct buffer samples;
    VECTOR(struct stack_copy *) stacks; /* one for each record, or NULL */
    key_set traced;                     /* the processes that have had a branch stack */
    uint64_t flush_time;
};

/* `ticks` is the event as the kernel has it, or NULL if there is none. */
void outbox_init(struct outbox *outbox, const struct live_event *ticks, uint64_t tick_period, bool call_chains);
/* Adds the branch stack if there is one, and after it the tick. Takes the finding over. */
void outbox_add(struct outbox *outbox, struct finding finding);
void outbox_end_process(struct outbox *outbox, pid_t pid);
/* `time` is when the rings began to be read for this round. */
MUST_USE struct error *outbox_flush(struct outbox *outbox, const struct tracer_setup *setup, uint64_t time);
void outbox_deinit(struct outbox *outbox);
