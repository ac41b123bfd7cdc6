/* Events that the kernel puts on the PMU together or not at all. */
#pragma once

#include "collect/event_plan.h"
#include "collect/events/machine.h"

typedef VECTOR(const struct planned_event *) event_group;

/* Adds the events that others cannot do without, and pins a group if any of its events is pinned. */
MUST_USE struct error *groups_complete(const struct machine *machine, struct event_plan *plan);
/* The group as it is on one CPU once this event of the plan has joined it: the leader first, and the event last. */
event_group group_up_to(const struct event_plan *plan, const struct planned_event *event);
