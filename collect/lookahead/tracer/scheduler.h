/* Decides from ticks which threads to stop and when, and accounts for the results. Times are nanoseconds. */
#pragma once

#include "collect/lookahead/tracer/budget.h"
#include "collect/lookahead/tracer/outbox.h"
#include "collect/lookahead/tracer/stop.h"

enum {
    MOST_STOPS_AT_ONCE = 16
};

struct watched_thread {
    uint64_t tid, unused;
    struct progress progress;
    double stretch; /* wall-clock time for each unit of its CPU time, lately */
    unsigned owed, misses;
    bool is_queued;            /* waiting for its stop, or in it */
    bool has_run;              /* as a tick or a trace has shown */
    enum untraced_cause cause; /* found by the last attempt */
    struct sample_origin last_tick;
    struct kept_place *last_place; /* NULL before the first tick with an address */
};

struct appointment {
    uint64_t time;
    pid_t tid;
    bool is_guess; /* made at the thread's birth, before it was seen to be busy */
};

struct scheduler {
    struct tracer_setup setup;
    bool has_perf_events;
    uint64_t tick_period, interrupt_cost, tick_costs;
    double newborn_stretch; /* what threads have had before their first tick */
    struct budget budget;
    MAP(struct watched_thread) threads;
    VECTOR(struct appointment) appointments;
    struct stop stops[MOST_STOPS_AT_ONCE];
    struct outbox outbox;
};

void scheduler_init(struct scheduler *scheduler, const struct tracer_setup *setup);
/* The thread has run for origin.period. `place` is NULL if it is not known where. */
void scheduler_note_tick(struct scheduler *scheduler, struct sample_origin origin, const struct call_chain *place);
/* A clock first ticks after a whole period, so a thread's birth stands in as the tick for that time. */
void scheduler_note_birth(struct scheduler *scheduler, pid_t pid, pid_t tid, uint64_t time);
void scheduler_note_exec(struct scheduler *scheduler, pid_t pid, uint64_t time);
void scheduler_note_exit(struct scheduler *scheduler, pid_t pid, pid_t tid, uint64_t time);
/* The target has been interrupted to wake the recorder. */
void scheduler_note_interrupt(struct scheduler *scheduler);

/* Takes the results of stops that have ended, or with `wait` of all. */
void scheduler_collect(struct scheduler *scheduler, bool wait);
/* Starts the stops that are due, and returns when to call again at the latest. */
uint64_t scheduler_start_stops(struct scheduler *scheduler);
void scheduler_deinit(struct scheduler *scheduler);
