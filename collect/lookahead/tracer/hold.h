/* Traces a thread that the calling one has just preempted, and finds out whether it really stood still. */
#pragma once

#include "collect/lookahead/tracer/crew.h"
#include "collect/lookahead/tracer/lane.h"

/*
 * Gives the tick's finding a trace or a cause. The lane watches its thread, and the caller can count on its CPU until
 * `slice_end`. Returns when the hold ended, or 0 if there was none.
 */
uint64_t hold_and_trace(struct crew *crew, struct lane *lane, uint64_t slice_end, struct tick *tick);
