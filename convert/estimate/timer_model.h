/* What timer samples say about the arcs of a block network. */
#pragma once

#include "convert/estimate/block_network.h"

/*
 * Sets the samples and the cost of every arc. Which samples are stalls depends on the flows, so this alternates with
 * circulation_improve(). Until `is_fitted`, guesses from each block alone stand in for them. The
 * graph's samples are divided by `sample_weight`.
 */
void timer_model_weigh(struct circulation *network, const struct flow_graph *graph, double sample_weight,
                       bool is_fitted);
