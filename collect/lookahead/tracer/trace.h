/* One trace of a thread that does not run meanwhile. */
#pragma once

#include "collect/lookahead/tracer/finding.h"
#include "collect/lookahead/tracer/workbench.h"

/* Traces from the registers in the emulator, which the caller has filled. A guess of the FS base is checked first, and
 * may be 0. Puts the trace in the finding, in place of any that it has, and with call chains a fuller start. */
void trace_thread(struct workbench *bench, uint64_t fs_guess, struct trace_limits limits, struct finding *finding);
/* The limits for a trace of a thread that has not run since `since`. `random` is from 0 up to 1. */
struct trace_limits trace_limits_for(const struct tracer_options *options, uint64_t since, double random);
