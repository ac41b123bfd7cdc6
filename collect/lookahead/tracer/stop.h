/*
 * One attempt to stop and trace a thread. It runs on a thread of its own, whose exit lets go of a target that has not
 * stopped: ptrace has no other way to do that without interrupting it.
 */
#pragma once

#include "collect/lookahead/tracer/trace.h"
#include "collect/lookahead/tracer/tracer.h"

#include <pthread.h>
#include <signal.h>

/* Times are nanoseconds. */
struct stop_request {
    pid_t pid, tid;
    uint64_t fuse;     /* of the thread's CPU time, until it stops */
    uint64_t patience; /* how long to wait for that */
    uint64_t max_pause;
    uint64_t cycles;
    bool call_chains;
    bool is_favoured; /* its emulator does most traces, and may take more memory to be faster */
    bool only_if_running;
    bool has_perf_events;
    bool may_interrupt; /* where the tick signal cannot be used */
};

enum stop_outcome {
    STOP_TRACED,
    STOP_MISSED, /* worth another try */
    STOP_UNREACHABLE,
    STOP_GONE,
};

struct stop_result {
    enum stop_outcome outcome;
    enum untraced_cause cause; /* for STOP_UNREACHABLE */
    bool was_running, was_seized, restarted_call;
    uint64_t time, pause;
    bool held_at_work; /* paused outside a system call, whether or not there was time for a trace */
    struct trace trace;
};

/* All zeros is idle. The emulator, and so its decoded code, lasts from one stop to the next. */
struct stop {
    bool is_active;
    pthread_t thread;
    struct stop_request request;
    struct stop_result result;
    struct emulator *emulator;
    struct stack_capture *capture; /* NULL without call chains */
};

/* What stops change in this process. */
struct stop_signals {
    sigset_t suspending, original_mask;
    struct sigaction original_alarm;
};

/* Keeps the terminal from suspending this process, which would leave a held thread stopped. */
void stop_signals_init(struct stop_signals *signals);
/* Suspends the process now if that has been asked for. No stop may be active. */
void stop_signals_admit(const struct stop_signals *signals);
void stop_signals_deinit(const struct stop_signals *signals);

/* An idle stop's emulator, ready for a trace. */
struct emulator *stop_emulator(struct stop *stop, bool is_favoured);
/* False if no thread can be started. */
bool stop_start(struct stop *stop, const struct stop_request *request);
/* Whether an active stop has now ended, so that its result can be read. */
bool stop_collect(struct stop *stop, bool wait);
void stop_deinit(struct stop *stop);
