/* What timer samples say about the arcs of a block network. */
#pragma once

#include "convert/block_network.h"

/*
 * Sets the samples and the cost of every arc. Which samples are stalls depends on the flows, so this alternates with
 * circulation_improve(). Until `is_fitted`, guesses from each block alone stand in for them.
 */
void timer_model_weigh(struct circulation *network, const struct flow_graph *graph, bool is_fitted);
