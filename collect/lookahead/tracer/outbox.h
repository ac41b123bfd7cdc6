/* Turns traces and ticks into perf records, and keeps them in memory until the end of the round. */
#pragma once

#include "collect/lookahead/tracer/trace.h"
#include "collect/lookahead/tracer/tracer.h"

/* The fields that all samples have. */
struct sample_origin {
    pid_t pid, tid;
    uint32_t cpu;
    uint64_t time, period;
};

enum {
    EVENT_TRACES,
    EVENT_TICKS,
    EVENT_COUNT
};

/* A place that owns its stack. */
struct kept_place {
    struct call_chain place;
    struct stack_copy *copy;
};

struct kept_place *kept_place_create(const struct call_chain *place);
void kept_place_destroy(struct kept_place *kept);

struct held_tick {
    struct sample_origin origin;
    struct kept_place *kept;
};

/* A process since its last exec. */
struct outbox_process {
    uint64_t pid, unused;
    bool is_open; /* its ticks need wait no longer */
    VECTOR(struct held_tick) held;
};

struct outbox {
    struct live_event events[EVENT_COUNT];
    struct buffer side_records, samples;
    VECTOR(struct stack_copy *) stacks; /* one for each sample, or NULL */
    MAP(struct outbox_process) processes;
    uint64_t flush_time;
};

/* `ticks` is the event as the kernel has it, or NULL if there is none. */
void outbox_init(struct outbox *outbox, const struct live_event *ticks, uint64_t tick_period, bool call_chains);
void outbox_add_record(struct outbox *outbox, const struct perf_event_header *record);
/* Adds the branch stack, and after it the place where the thread stood. */
void outbox_add_trace(struct outbox *outbox, struct sample_origin origin, const struct trace *trace,
                      const struct emulator *emulator, const struct stack_capture *capture);
/*
 * llvm-profgen takes an address before a process's first branch stack for a call chain, and then writes an empty
 * profile. So early ticks wait for that stack, and take its time.
 */
void outbox_add_tick(struct outbox *outbox, struct sample_origin origin, const struct call_chain *place);
/* The process exits at this time, so its ticks can wait no longer. */
void outbox_end_process(struct outbox *outbox, pid_t pid, uint64_t time);
/*
 * The same for an exec. A few waiting ticks, from just after a fork, are dropped, since they would stand before the new
 * program's first stack. Returns how many.
 */
size_t outbox_exec_process(struct outbox *outbox, pid_t pid, uint64_t time);
MUST_USE struct error *outbox_flush(struct outbox *outbox, const struct tracer_setup *setup, bool is_last);
void outbox_deinit(struct outbox *outbox);
