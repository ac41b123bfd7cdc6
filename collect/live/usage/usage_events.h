/* Counts a target's usage with perf events, which miss no short-lived thread or child. */
#pragma once

#include "collect/event_plan.h"
#include "collect/live/target.h"
#include "collect/usage.h"

#include <sys/types.h>

struct usage_events {
    descriptor_vector of[USAGE_COUNTER_COUNT]; /* `parts` for each thread or CPU; none if it is not to be had */
    size_t parts[USAGE_COUNTER_COUNT];         /* a thread needs one for each kind of core */
};

/* Takes only the hardware counters that the sampling leaves free. */
void usage_events_init(struct usage_events *events, const struct target *target, pid_t command,
                       const struct event_plan *sampling);
/* Sets the totals so far of the counters that it has, and leaves the others. */
void usage_events_read(const struct usage_events *events, struct usage *totals);
void usage_events_deinit(struct usage_events *events);
