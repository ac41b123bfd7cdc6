/* A tail call leaves no frame. Where the recorded ones give exactly one way across a gap in a stack, this finds it. */
#pragma once

#include "convert/context/unwound.h"

struct tail_calls {
    const struct unwound *unwound;
    MAP(struct recorded_call) calls; /* sorted: from a call's site, to a graph */
    MAP(struct recorded_jump) jumps; /* sorted: from a graph */
    MAP(struct known_bridge) bridges;
    u64_vector open_calls;
};

void tail_calls_init(struct tail_calls *tails, const struct unwound *unwound);
/* Replaces `sites` with the calls of a stack that runs `leaf`, outermost first, and the tail calls between them. */
void tail_calls_list(struct tail_calls *tails, uint64_t stack, const struct flow_graph *leaf, u64_vector *sites);
void tail_calls_deinit(struct tail_calls *tails);
