/* What the threads that take traces share. */
#pragma once

#include "base/thread.h"
#include "collect/lookahead/tracer/budget.h"
#include "collect/lookahead/tracer/roster.h"
#include "collect/lookahead/tracer/stop.h"
#include "collect/lookahead/tracer/tracer.h"
#include "collect/lookahead/tracer/workbench.h"

enum {
    LONGEST_ROUND = 1000000000,
    /* Where clocks are inherited, a thread is young until it has had so many ticks: see scout.h. */
    YOUNG_TICKS = 3,
    /* What a hold asks of the scheduler without real-time priority: just less than any default. */
    HOLD_TIME_SLICE = 690000,
};

struct crew {
    struct tracer_options options;
    uint64_t tick_period;
    bool has_young_threads, may_use_ptrace;
    VECTOR(struct lane *) lanes;
    struct budget budget;
    struct roster roster;
    struct workbench_pool workbenches;
    struct stop_gate gate;
    uint64_t charged_own_time; /* atomic: the CPU time of this process that its threads have charged themselves */
    uint64_t round_time;       /* atomic: when the main thread last came for findings */
    int dismissal;             /* an eventfd, readable once the threads are to end */
};

void crew_init(struct crew *crew, const struct tracer_setup *setup);
MUST_USE struct error *crew_start_thread(struct thread *thread, void *(*run)(void *), void *context);
/* Makes the calling thread preempt others when it wakes, as far as it may. Returns whether that is certain. */
bool crew_ask_for_priority(uint64_t slice);
/* While the main thread is stalled, as by a disk, records stay in the rings: those are bounded, and count losses. */
bool crew_is_stalled(const struct crew *crew);
void crew_deinit(struct crew *crew);
