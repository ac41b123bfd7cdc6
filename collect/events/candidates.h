/* The plans worth trying, best first. It asks the kernel nothing, so any machine's choice can be tested anywhere. */
#pragma once

#include "collect/event_plan.h"
#include "collect/events/machine.h"

struct plan_candidates {
    VECTOR(struct event_plan) plans; /* at least one */
};

/* Call plan_candidates_deinit() after a failure too. */
MUST_USE struct error *plan_candidates_list(const struct machine *machine, const struct event_request *request,
                                            struct plan_candidates *candidates, struct warnings *warnings);
void plan_candidates_deinit(struct plan_candidates *candidates);
