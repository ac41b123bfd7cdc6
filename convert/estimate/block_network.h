/* A function's control flow as a circulation. */
#pragma once

#include "convert/estimate/circulation.h"
#include "convert/flow/flow_graph.h"

/* Calls come from outside and returns go there. Indirect jumps lead to the hub, and the hub to their likely targets. */
enum {
    NODE_OUTSIDE,
    NODE_HUB,
    NODE_FIRST_BLOCK, /* each block has two: its start and its end */
};

static inline size_t block_of_node(size_t node)
{
    return (node - NODE_FIRST_BLOCK) / 2;
}

/*
 * Arc number i is block i, and the arc after the blocks is the function's entry. The rest are edges and exits. Flows
 * are conserved but arbitrary; samples and costs are not set.
 */
void block_network_build(struct circulation *network, const struct flow_graph *graph);
/* Whether the block is padding that nothing runs. It is not joined to other blocks. */
bool block_is_filler(const struct flow_graph *graph, size_t block);
