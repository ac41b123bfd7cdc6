/*
 * A chain has no memory, so it takes a loop's first trip for one like any other. That is wrong where the first trip is
 * in many more or fewer traces than the rest: `while (pending) write()` with one trip would seem to make five.
 */
#pragma once

#include "convert/estimate/flow_chain.h"

/* Changes the chances of leaving loops whose observed entries and exits differ. A trace has `trace_cost` instructions.
 */
void chain_loops_correct(struct flow_chain *chain, double trace_cost);
