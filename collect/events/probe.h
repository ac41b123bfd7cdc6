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
/* Opens the event, disabled, on the calling thread. Returns the descriptor, or -1 and sets errno. */
int event_open_on_self(const struct planned_event *event);
