#include "collect/lookahead/tracer/budget.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/thread.h"

#include <math.h>

enum {
    /* What is assumed of a trace until some are measured, and how many the sums remember. */
    ASSUMED_TRACE_COST = 400000,
    ASSUMED_ATTEMPTS = 2,
    REMEMBERED_ATTEMPTS = 64,
    /* Beside a target that is nearly idle, or switches all the time, the fixed costs alone pass any budget. They thin
     * out traces only so far. */
    MOST_THINNING = 3,
    MOST_THINNING_WITH_CALL_CHAINS = 5, /* whose many ticks are most of what was asked for */
    /* The balance is kept within the cost of so many traces, so that no phase pays for another. */
    MOST_SAVED_TRACES = 8,
};

void budget_init(struct budget *budget, double share, uint64_t tick_period, bool call_chains)
{
    *budget = (struct budget){.share = share,
                              .most_thinning = call_chains ? MOST_THINNING_WITH_CALL_CHAINS : MOST_THINNING,
                              .running = (double)tick_period,
                              .ticks = 1,
                              .attempts = ASSUMED_ATTEMPTS,
                              .tracing = ASSUMED_ATTEMPTS * ASSUMED_TRACE_COST,
                              .random_state = nanoseconds_now()};
    thread_lock_init(&budget->lock);
}

void budget_charge(struct budget *budget, struct expenses expenses)
{
    HOLD_LOCK(&budget->lock);
    double kept = exp(-(double)expenses.attempts / (double)REMEMBERED_ATTEMPTS);
    budget->running = budget->running * kept + (double)expenses.running;
    budget->ticks = budget->ticks * kept + (double)expenses.ticks;
    budget->attempts = budget->attempts * kept + (double)expenses.attempts;
    budget->fixed = budget->fixed * kept + (double)expenses.fixed;
    budget->tracing = budget->tracing * kept + (double)expenses.tracing;
    budget->total_running += expenses.running;
    budget->total_spent += expenses.fixed + expenses.tracing;

    double limit = (double)MOST_SAVED_TRACES * budget->tracing / budget->attempts;
    double earned = budget->share * (double)expenses.running - (double)(expenses.fixed + expenses.tracing);
    budget->balance = fmax(-limit, fmin(budget->balance + earned, limit));
}

double budget_ticks_per_trace(struct budget *budget)
{
    HOLD_LOCK(&budget->lock);
    double earned = budget->share * budget->running;
    double for_each_tick = fmax(earned - budget->fixed, earned / budget->most_thinning) / budget->ticks;
    double steps = 2 * log2(budget->tracing / budget->attempts / for_each_tick);
    /* The two nearest steps take turns, so that the mean fits. */
    return exp2(fmax(0, budget->balance > 0 ? floor(steps) : ceil(steps)) / 2);
}

double budget_step_below(double ticks)
{
    return exp2(floor(2 * log2(ticks)) / 2);
}

void budget_totals(struct budget *budget, uint64_t *running, uint64_t *spent)
{
    HOLD_LOCK(&budget->lock);
    *running = budget->total_running;
    *spent = budget->total_spent;
}

double budget_random(struct budget *budget)
{
    return (double)(hash_pair(__atomic_fetch_add(&budget->random_state, 1, __ATOMIC_RELAXED), 0) >> 11) * 0x1p-53;
}

void budget_deinit(struct budget *budget)
{
    pthread_mutex_destroy(&budget->lock);
}
