/* Orders for code: the blocks of a function, and the functions of a binary. */
#pragma once

#include "base/vector.h"

struct layout_node {
    uint64_t size, count; /* bytes, and executions */
};

struct layout_edge {
    size_t from, to;
    uint64_t count;
};

/* All zeros is empty. */
struct layout_graph {
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_edge) edges;
};

/*
 * Ext-TSP (Newell and Pupyrev, "Improved Basic Block Reordering"): an edge earns its count if it falls through, and up
 * to a tenth of that if it is a short jump. `order` holds each node's number once.
 */
double layout_score(const struct layout_graph *graph, const size_t *order);
/* Returns an order, to be freed, that starts with node 0 and scores no less than the given one. */
size_t *layout_blocks(const struct layout_graph *graph);
/* Returns an order, to be freed, in which functions follow their main callers and dense groups come first. */
size_t *layout_functions(const struct layout_graph *graph);

static inline void layout_graph_deinit(struct layout_graph *graph)
{
    VECTOR_DEINIT(&graph->nodes);
    VECTOR_DEINIT(&graph->edges);
}
