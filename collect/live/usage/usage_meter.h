/* Takes the counter series of a live target. It has a thread of its own, since reading /proc must not prolong a stop.
 */
#pragma once

#include "collect/event_plan.h"
#include "collect/live/target.h"
#include "collect/usage.h"

#include <sys/types.h>

struct usage_meter;

/* Borrows the target. `command` is the process that is about to exec. What cannot be measured is left out. */
struct usage_meter *usage_meter_start(const struct target *target, pid_t command, const struct event_plan *sampling);
/* Adds the last, partial interval, and gives the series. `command_ended` means that it has been waited for. */
const struct usage_series *usage_meter_finish(struct usage_meter *meter, bool command_ended);
void usage_meter_destroy(struct usage_meter *meter);
