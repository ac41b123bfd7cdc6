/* A tail call leaves no frame. Where the recorded ones give exactly one way across a gap in a stack, this finds it. */
#pragma once

#include "convert/context/unwind.h"

struct tail_calls {
    const struct unwound *unwound;
    MAP(struct recorded_call) calls; /* sorted: from a call's site, to a graph */
    MAP(struct recorded_jump) jumps; /* sorted: from a graph */
    MAP(struct known_bridge) bridges;
};

void tail_calls_init(struct tail_calls *tails, const struct unwound *unwound);
/* Appends the sites of the jumps that lead from the call at a site to a function, if they are beyond doubt. */
void tail_calls_bridge(struct tail_calls *tails, uint64_t call, const struct flow_graph *callee, u64_vector *sites);
void tail_calls_deinit(struct tail_calls *tails);
