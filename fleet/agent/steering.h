/*
 * Steers the fixed period of branch hardware, so that a target gives about as many stacks for each second of its CPU
 * time as were meant. Idle time does not count. A period is the planned one times a power of two, so the counts of
 * different windows are weighed by whole numbers, and a store holds few kinds of them.
 */
#pragma once

#include "base/map.h"
#include "collect/event_plan.h"

struct event_time {
    uint64_t event, unused_key;
    double seconds;
};

/* What the samples since the last look stand for. All zeros is empty. */
struct branch_meter {
    double branches;
    uint64_t stacks;
    MAP(struct event_time) times;
};

void branch_meter_add(struct branch_meter *meter, const struct sample *sample);
void branch_meter_deinit(struct branch_meter *meter);

struct stretch {
    double branches, seconds; /* of CPU time */
    uint64_t stacks;
};

/* All zeros is the planned period. */
struct steering {
    int halvings;         /* of the period; negative for a longer one */
    struct stretch whole; /* since the last decision */
    struct stretch burst; /* since the target was last within its budget */
    double calm_until;    /* no shorter period before this time */
};

/*
 * Call it several times a second; `now` is in seconds. It empties the meter, and returns whether the period has
 * changed. That ends a window, so only a longer period, which cannot wait, is chosen unless `window_ends`.
 */
bool steering_look(struct steering *steering, struct branch_meter *meter, double now, bool window_ends);
/* Changes the fixed periods of a copy of the plan. */
void steering_apply(const struct steering *steering, struct event_plan *plan);
