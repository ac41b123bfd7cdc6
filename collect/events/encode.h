/* From one event as -e names it to the attrs that count it on a machine. */
#pragma once

#include "collect/events/machine.h"
#include "collect/events/syntax.h"

/*
 * Appends one event, or one for each PMU of a hybrid CPU. Says what to count, and where; the rate is set only if the
 * spec holds one, and what a sample holds is left to the caller.
 */
MUST_USE struct error *event_spec_encode(const struct machine *machine, const struct event_spec *spec,
                                         struct event_plan *plan);
/* The IBS unit that takes this event, by name or because it is precise, or NULL. */
const struct pmu *event_find_ibs(const struct machine *machine, const struct perf_event_attr *attr);
