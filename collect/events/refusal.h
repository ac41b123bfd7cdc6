/* Why the kernel said no, and what to do about it. event_plan.h has the forms for this machine. */
#pragma once

#include "collect/event_plan.h"
#include "collect/events/machine.h"

/* In place of an errno. */
enum {
    REFUSED_BY_DEATH = -1,   /* a seccomp filter kills whoever calls perf_event_open */
    REFUSED_BY_SILENCE = -2, /* the event opens, and never fires */
};

/* The cause in a few words, valid for ever. */
const char *refusal_cause(const struct machine *machine, const struct planned_event *event, enum event_scope scope,
                          int code);
RETURNS_ERROR struct error *refusal_explain(const struct machine *machine, const struct planned_event *event,
                                            enum event_scope scope, int code);
/* For a machine of which branch_hardware_absence() gives a reason. */
RETURNS_ERROR struct error *refusal_explain_no_branches(const struct machine *machine);
