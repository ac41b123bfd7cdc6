/*
 * How many ticks pass for each trace, so that all that recording costs fits a share of the target's running time.
 * Times are nanoseconds. Any thread may call.
 */
#pragma once

#include "base/macros.h"

#include <pthread.h>

struct expenses {
    uint64_t running; /* the target's, in user and kernel mode */
    uint64_t ticks, attempts;
    uint64_t fixed;   /* what would have been spent without any attempt to trace */
    uint64_t tracing; /* the rest */
};

struct budget {
    pthread_mutex_t lock;
    double share, most_thinning;
    double running, ticks, attempts, fixed, tracing; /* sums of expenses, which fade */
    double balance;                                  /* earned and not spent */
    uint64_t total_running, total_spent;
    uint64_t random_state;
};

void budget_init(struct budget *budget, double share, uint64_t tick_period, bool call_chains);
void budget_charge(struct budget *budget, struct expenses expenses);
/* A power of the square root of 2, from 1 up. Conversion keeps counts apart for each, so there must be few. */
double budget_ticks_per_trace(struct budget *budget);
/* The greatest such power that is not above this. */
double budget_step_below(double ticks);
void budget_totals(struct budget *budget, uint64_t *running, uint64_t *spent);
/* From 0 up to 1. */
double budget_random(struct budget *budget);
void budget_deinit(struct budget *budget);
