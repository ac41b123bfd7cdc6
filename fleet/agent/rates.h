/* How often an agent samples. */
#pragma once

#include "collect/event_plan.h"

/* Slows the default rates of the kernel's sources, which suit a short recording, to suit an overhead in percent. */
void rates_fit_overhead(struct event_plan *plan, double overhead);
void rates_multiply_event(struct perf_event_attr *attr, double factor);
/* Makes a copy that samples `factor` times as often. */
void rates_multiply(const struct event_plan *plan, double factor, struct event_plan *copy);
/* Adds a slow clock if no event tells how much CPU time its samples cover. */
void rates_add_clock(struct event_plan *plan);
