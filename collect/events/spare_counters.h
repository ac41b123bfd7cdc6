/* Hardware counters that can run beside a recording. One too many would make all of them take turns, samplers too. */
#pragma once

#include "collect/event_plan.h"
#include "collect/events/machine.h"

struct spare_counters {
    struct machine machine;
    struct event_plan taken; /* what holds a counter of a core, all as one group */
    bool must_fit;           /* some of it takes samples */
};

void spare_counters_init(struct spare_counters *spare, const struct event_plan *sampling);
/* Gives a generic event, once for each kind of core, or no event if any of them has no room for it. */
struct event_plan spare_counters_take(struct spare_counters *spare, const char *name);
void spare_counters_deinit(struct spare_counters *spare);
