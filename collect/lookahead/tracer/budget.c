#include "collect/lookahead/tracer/budget.h"

#include "collect/lookahead/tracer/tuning.h"

#include <math.h>

void budget_init(struct budget *budget, double share, uint64_t seed)
{
    *budget = (struct budget){.share = share * (double)STEERED_PERCENT / 100,
                              .stop_cost = ASSUMED_STOP_COST,
                              .stops = 2,
                              .random_state = seed};
}

double budget_random(struct budget *budget)
{
    return (double)(hash_pair(budget->random_state++, 0) >> 11) * 0x1p-53;
}

uint64_t budget_interval(const struct budget *budget)
{
    double cost = budget->stop_cost + budget->unsettled / budget->stops;
    return (uint64_t)(cost / fmax(budget->share - budget->tick_share, budget->share / 4));
}

void budget_charge(struct budget *budget, uint64_t cost, bool gave_trace)
{
    budget->unsettled += (double)cost;
    if (!gave_trace)
        return;
    budget->stops = fmin(budget->stops + 1, REMEMBERED_STOPS);
    budget->stop_cost += (budget->unsettled - budget->stop_cost) / budget->stops;
    budget->unsettled = 0;
}

struct progress progress_start(struct budget *budget)
{
    return (struct progress){.next_trace = budget_random(budget)};
}

unsigned progress_advance(struct progress *progress, struct budget *budget, uint64_t time, uint64_t *delay)
{
    double interval = (double)budget_interval(budget);
    *delay = (uint64_t)((progress->next_trace - progress->position) * interval);
    progress->position += (double)time / interval;
    unsigned due = 0;
    for (; progress->next_trace < progress->position; due++)
        progress->next_trace = floor(progress->next_trace) + 1 + budget_random(budget);
    return due;
}
