#include "collect/lookahead/tracer/budget.h"

#include "collect/lookahead/tracer/tuning.h"

#include <math.h>

void budget_init(struct budget *budget, double share, uint64_t seed)
{
    *budget = (struct budget){
        .share = share, .pause = ASSUMED_STOP_COST, .stop_cost = ASSUMED_STOP_COST, .stops = 2, .random_state = seed};
}

double budget_random(struct budget *budget)
{
    return (double)(hash_pair(budget->random_state++, 0) >> 11) * 0x1p-53;
}

uint64_t budget_interval(const struct budget *budget)
{
    double cost = budget->stop_cost + budget->unsettled / budget->stops;
    double pause = budget->pause + budget->unsettled_pause / budget->stops;
    double for_stops = fmax(budget->share * (double)ALL_COSTS_PERCENT / 100 - budget->tick_share, budget->share / 4);
    double interval = fmax(cost / for_stops, pause / (budget->share * (double)PAUSES_PERCENT / 100));
    double for_own_time = budget->own_time / fmax(budget->own_traces, 1) / budget->share;
    return (uint64_t)fmin(fmax(interval, for_own_time), interval * (double)MOST_THINNING);
}

void budget_charge_own_time(struct budget *budget, uint64_t time, uint64_t traces)
{
    /* As if there had been some traces before, or the first few would bear all that the start has cost. */
    if (budget->own_traces <= 0) {
        budget->own_traces = ASSUMED_TRACES;
        budget->own_time = budget->own_traces * budget->stop_cost;
    }
    double kept = exp(-(double)traces / (double)REMEMBERED_STOPS);
    budget->own_time = budget->own_time * kept + (double)time;
    budget->own_traces = budget->own_traces * kept + (double)traces;
}

void budget_charge(struct budget *budget, uint64_t pause, uint64_t interrupts, bool gave_trace)
{
    budget->unsettled += (double)(pause + interrupts);
    budget->unsettled_pause += (double)pause;
    if (!gave_trace)
        return;
    budget->stops = fmin(budget->stops + 1, REMEMBERED_STOPS);
    budget->stop_cost += (budget->unsettled - budget->stop_cost) / budget->stops;
    budget->pause += (budget->unsettled_pause - budget->pause) / budget->stops;
    budget->unsettled = budget->unsettled_pause = 0;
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
