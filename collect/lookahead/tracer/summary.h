/* Counts traces, why they ended, and why there were none. */
#pragma once

#include "collect/lookahead/tracer/finding.h"

void summary_count(struct tracer_summary *summary, const struct finding *finding);
