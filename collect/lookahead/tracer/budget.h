/* How much CPU time lies between a thread's traces, so that their cost fits the budget. Times are nanoseconds. */
#pragma once

#include "base/macros.h"

struct budget {
    double share;
    double stop_cost;                  /* the mean for one trace, with the attempts that failed before it */
    double pause;                      /* the part of that for which the thread was held */
    double stops;                      /* how many that mean stands on */
    double unsettled, unsettled_pause; /* spent since the last trace */
    double tick_share;
    double own_time, own_traces; /* fading sums: the recorder's CPU time, and the traces that it gave */
    uint64_t random_state;
};

/* Where a thread stands, counted in traces: it gets one at a random point between any two whole numbers. */
struct progress {
    double position, next_trace;
};

void budget_init(struct budget *budget, double share, uint64_t seed);
/* From 0 up to 1. */
double budget_random(struct budget *budget);
/* The same for all threads, and slow to change, because traces are counted alike whatever they stand for. */
uint64_t budget_interval(const struct budget *budget);
void budget_charge(struct budget *budget, uint64_t pause, uint64_t interrupts, bool gave_trace);
/* Makes the recorder's own CPU time fit the share too. */
void budget_charge_own_time(struct budget *budget, uint64_t time, uint64_t traces);

struct progress progress_start(struct budget *budget);
/* Returns how many traces fall into the thread's next `time` of running, and sets the delay of the first. */
unsigned progress_advance(struct progress *progress, struct budget *budget, uint64_t time, uint64_t *delay);
