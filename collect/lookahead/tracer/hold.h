/* Traces a thread that the calling one has just preempted, and finds out whether it really stood still. */
#pragma once

#include "collect/lookahead/tracer/crew.h"
#include "collect/lookahead/tracer/lane.h"

/* Gives the tick's finding a trace or a cause. The lane watches its thread. The caller keeps its CPU until `slice_end`.
 */
void hold_and_trace(struct crew *crew, struct lane *lane, uint64_t slice_end, struct tick *tick);
