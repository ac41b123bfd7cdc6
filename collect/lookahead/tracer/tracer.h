/*
 * The software source. A clock tick wakes a thread of ours on the target's own CPU, which holds the target by taking
 * that CPU, and traces it. The traces go to a sink as branch stacks. This header is all that the rest of hotfeed needs,
 * on any architecture.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "collect/live/samplers.h"
#include "collect/stacks/stack_sink.h"

struct tracer;

/* Zero is the default. */
struct tracer_options {
    double overhead;  /* percent */
    double max_pause; /* seconds */
    bool force_stops;
    size_t most_holds;                        /* at once; each has a cache of decoded code */
    bool (*admits)(void *context, pid_t pid); /* if set, other processes are neither held nor sampled */
    void *context;
};

/* Why a thread got a timer sample in place of a trace. */
enum untraced_cause {
    UNTRACED_NONE,
    UNTRACED_REFUSED, /* no right to read its memory */
    UNTRACED_FOREIGN, /* it does not run x86-64 code */
    UNTRACED_CPUSET,  /* the recorder may not use its CPU */
    UNTRACED_NEW,     /* it was not yet known whether its process is admitted */
    UNTRACED_MISSED,  /* it ran on, there or on another CPU */
    UNTRACED_CAUSE_COUNT,
};

struct trace_ending {
    uint64_t reason, mnemonics; /* the key */
    uint64_t count;
    const char *reason_name;
    const char *instruction, *unknown_source; /* or NULL */
};

/* Times are nanoseconds. */
struct tracer_summary {
    double budget; /* a share of cpu_time */
    uint64_t traces, complete_traces, branches, instructions;
    uint64_t cpu_time; /* that the threads ran */
    uint64_t paused_time, longest_pause;
    uint64_t whole_cost; /* of pauses, interrupts, cold caches and the recorder's other work */
    uint64_t attempts, stops;
    uint64_t sampled_time[UNTRACED_CAUSE_COUNT];
    MAP(struct trace_ending) endings;
};

/* Whether this process may read its children's memory. Call it before any thread starts. */
MUST_USE struct error *tracer_check(void);
/* Whether a running process may be traced. It is not disturbed. */
MUST_USE struct error *tracer_check_process(pid_t pid);
/* The event that ticks. With force_stops, where perf_event_open is refused, the plan has no event. */
MUST_USE struct error *tracer_plan(const struct tracer_options *options, bool call_chains, struct event_plan *plan);

/* What a tracer works on; all borrowed. */
struct tracer_setup {
    struct tracer_options options;
    const struct target *target;
    pid_t command;
    bool call_chains;
    struct samplers *samplers; /* empty if the plan has no event */
    const struct record_sink *sink;
    struct stack_sink *stacks;                               /* behind `sink`, if there are call chains */
    struct tracer_summary *summary;                          /* the caller frees its endings */
    void (*paused)(void *context, pid_t tid, uint64_t time); /* if set, hears of each stop by ptrace */
    void *context;
};

/*
 * Call it after the command is forked, and destroy the tracer after a failure too. Until then the rings are its own to
 * wait on, and Ctrl-Z takes effect only between rounds.
 */
MUST_USE struct error *tracer_create(const struct tracer_setup *setup, struct tracer **tracer);
/* The events for the sink to begin with. */
const struct live_event *tracer_events(const struct tracer *tracer, size_t *count);
/* Waits until the time is up or `other` is readable. False once every thread has ended. */
bool tracer_run(struct tracer *tracer, int other, int milliseconds);
/* Empties the rings, and hands all that has gathered to the sink. */
MUST_USE struct error *tracer_flush(struct tracer *tracer, bool is_last);
void tracer_destroy(struct tracer *tracer);
