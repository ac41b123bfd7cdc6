/* The numbers that trade accuracy against cost. Times are nanoseconds. */
#pragma once

#include "collect/lookahead/tracer/tracer.h"

enum {
    DEFAULT_OVERHEAD_PERCENT = 2,
    DEFAULT_MAX_PAUSE = 1000000,
    /* Of the budget: what pauses may take, and what they may take together with the interrupts around them. */
    PAUSES_PERCENT = 90,
    ALL_COSTS_PERCENT = 115,

    /* Every trace stands for the same time, whatever the speed of its code: see pace.h. */
    TRACE_CYCLES = 6500,
    TRACE_JITTER_PERCENT = 25,
    TRACE_LEAST_BRANCHES = 256,
    /* How far a trace may run on to end where a function's frame is set up. */
    TRACE_MOST_EXTRA_BRANCHES = 32,

    TICK_PERIOD_AT_ONE_PERCENT = 32000000,
    LEAST_TICK_PERIOD = 100000,

    /* CPU time from seizing a thread to its stop. Less would favour the code that follows a system call. */
    LEAST_FUSE = 30000,
    MOST_FUSE = 200000,
    /* How long a thread stays seized if it does not stop. It doubles with each miss. */
    FIRST_PATIENCE = 1000000,
    MOST_MISSES = 4,
    MOST_OWED_TRACES = 8,
    /* A thread that gets less of a CPU than one part in this many has probably slept. */
    MOST_STRETCH = 8,

    /* What is assumed of a stop until some are measured, and how many the average remembers. */
    ASSUMED_STOP_COST = 400000,
    REMEMBERED_STOPS = 512,
    ASSUMED_TRACES = 128,
    /* Beside an idle target, the recorder's fixed costs alone pass any budget. They thin out traces only so far. */
    MOST_THINNING = 3,
    /* Beside the pause, a stop interrupts its thread to arm the event and to fire it, and must wake it again. */
    INTERRUPTS_TO_ARM = 2,
    INTERRUPTS_TO_RESUME = 4,
};

static inline double tuning_budget(const struct tracer_options *options)
{
    return (options->overhead > 0 ? options->overhead : (double)DEFAULT_OVERHEAD_PERCENT) / 100;
}

static inline uint64_t tuning_max_pause(const struct tracer_options *options)
{
    return options->max_pause > 0 ? (uint64_t)(options->max_pause * 1e9) : DEFAULT_MAX_PAUSE;
}

static inline uint64_t tuning_tick_period(const struct tracer_options *options)
{
    return MAX_OF((uint64_t)((double)TICK_PERIOD_AT_ONE_PERCENT / (100 * tuning_budget(options))), LEAST_TICK_PERIOD);
}

/* A short limit on pauses shortens all traces alike, so that it does not cut only the slow ones. */
static inline uint64_t tuning_cycles(const struct tracer_options *options)
{
    return TRACE_CYCLES * MIN_OF(tuning_max_pause(options), DEFAULT_MAX_PAUSE) / DEFAULT_MAX_PAUSE;
}
