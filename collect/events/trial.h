/* Trials on this process. That an event opens does not prove that it works: a hypervisor may never let it fire. */
#pragma once

#include "collect/event_plan.h"

enum {
    TRIAL_RING_BYTES = 512 * 1024
};

/*
 * Keeps this thread busy until one of the events gives a sample, with branches in it if it should have some. A trial
 * that cannot be set up proves nothing against them, and gives true.
 */
bool trial_fires(const struct planned_event *events, size_t count);
/* The same for all events of a plan, with an explanation. */
MUST_USE struct error *trial_sample(const struct event_plan *plan);
/* Maps `count` rings of TRIAL_RING_BYTES at once, as recording on that many CPUs does. */
MUST_USE struct error *trial_map_rings(const struct planned_event *event, size_t count);
