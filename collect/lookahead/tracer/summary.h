/* Counts traces, and why they ended. */
#pragma once

#include "collect/lookahead/emulator.h"
#include "collect/lookahead/tracer/tracer.h"

void summary_count_trace(struct tracer_summary *summary, enum trace_end reason, const struct emulator *emulator);
