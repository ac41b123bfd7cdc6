/* Picks the first candidate that works. */
#pragma once

#include "collect/event_plan.h"
#include "collect/events/groups.h"
#include "collect/events/machine.h"

struct kernel_probes {
    /* Returns 0 if the events open as one group, else an errno or REFUSED_BY_DEATH. */
    int (*open)(const struct machine *machine, const event_group *group);
    /* Whether any of these gives a sample. They are one event, on each kind of core. */
    bool (*fires)(const struct planned_event *events, size_t count);
};

/* event_plan_find(), for any machine and kernel. */
MUST_USE struct error *event_plan_choose(const struct machine *machine, struct kernel_probes probes,
                                         const struct event_request *request, struct event_plan *plan,
                                         struct warnings *warnings);
