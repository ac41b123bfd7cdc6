/* Picks the first candidate that the kernel accepts. */
#pragma once

#include "collect/event_plan.h"
#include "collect/events/machine.h"

/* Returns 0 if the event opens, else an errno or REFUSED_BY_DEATH. */
typedef int event_probe(const struct machine *machine, const struct planned_event *event);

/* event_plan_find(), for any machine and kernel. */
MUST_USE struct error *event_plan_choose(const struct machine *machine, event_probe *probe,
                                         const struct event_request *request, struct event_plan *plan,
                                         struct warnings *warnings);
/* These two return the descriptor, or -1 and set errno. */
int event_open(struct perf_event_attr attr, int subject, int cpu, unsigned long flags);
/* Disabled, on the calling thread. */
int event_open_on_self(struct perf_event_attr attr);
