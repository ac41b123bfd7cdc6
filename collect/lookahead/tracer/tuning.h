/* The numbers that trade accuracy against cost. Times are nanoseconds. */
#pragma once

#include "collect/lookahead/tracer/tracer.h"

enum {
    DEFAULT_OVERHEAD_PERCENT = 2,
    DEFAULT_MAX_PAUSE = 1000000,
    /* Of the longest pause, what is left for keeping the trace and letting go. */
    RESUMING_TIME = 60000,

    /* Every trace stands for the same time, whatever the speed of its code: see pace.h. */
    TRACE_CYCLES = 9500,
    TRACE_JITTER_PERCENT = 15,
    /* How far a trace may run on to end where a function's frame is set up. */
    TRACE_MOST_EXTRA_BRANCHES = 32,

    /* A running event's period cannot be changed in the threads that inherit it, so it suits the cheapest traces, and
     * dearer ones skip ticks. It is no round number, so that it keeps step with few programs. */
    TICK_PERIOD_AT_ONE_PERCENT = 31700000,
    /* Views are made of ticks alone, and want hundreds a second. Waking a holder is most of a tick's cost, so with call
     * chains there are more ticks, and as few wake-ups as without. */
    STACK_TICK_PERIOD = 2300000,
    MOST_TICKS_PER_WAKE_UP = 7,
    /* The interrupt of a tick that wakes nobody, as measured in a virtual machine. */
    SILENT_TICK_COST = 10000,
    LEAST_TICK_PERIOD = 400000,
};

static inline double tuning_budget(const struct tracer_options *options)
{
    return (options->overhead > 0 ? options->overhead : (double)DEFAULT_OVERHEAD_PERCENT) / 100;
}

static inline uint64_t tuning_max_pause(const struct tracer_options *options)
{
    return options->max_pause > 0 ? (uint64_t)(options->max_pause * 1e9) : DEFAULT_MAX_PAUSE;
}

static inline uint64_t tuning_wake_up_period(const struct tracer_options *options)
{
    uint64_t period = (uint64_t)((double)TICK_PERIOD_AT_ONE_PERCENT / (100 * tuning_budget(options)));
    return MAX_OF(period, LEAST_TICK_PERIOD);
}

static inline uint32_t tuning_ticks_per_wake_up(const struct tracer_options *options, bool call_chains)
{
    uint64_t wanted = (tuning_wake_up_period(options) + STACK_TICK_PERIOD - 1) / STACK_TICK_PERIOD;
    return call_chains ? (uint32_t)MIN_OF(wanted, MOST_TICKS_PER_WAKE_UP) : 1;
}

static inline uint64_t tuning_tick_period(const struct tracer_options *options, bool call_chains)
{
    return tuning_wake_up_period(options) / tuning_ticks_per_wake_up(options, call_chains);
}

/* A short limit on pauses shortens all traces alike, so that it does not cut only the slow ones. */
static inline uint64_t tuning_cycles(const struct tracer_options *options)
{
    return TRACE_CYCLES * MIN_OF(tuning_max_pause(options), DEFAULT_MAX_PAUSE) / DEFAULT_MAX_PAUSE;
}
