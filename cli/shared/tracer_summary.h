/* What the software source adds to a recording's summary. Benchmarks parse these lines. */
#pragma once

#include "collect/lookahead/tracer/tracer.h"

void print_tracer_summary(const struct tracer_summary *summary, bool verbose);
