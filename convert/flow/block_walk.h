/* One depth-first walk over a flow graph's blocks. They lie in any order, so only a walk tells which edges close loops.
 */
#pragma once

#include "convert/flow/flow_graph.h"

struct block_walk {
    size_t *first_edges; /* for each block, and one beyond */
    size_t *finished;    /* the blocks, each after all that it reaches without closing a loop */
    bool *closes_loop;   /* for each edge */
};

/* The graph must have its blocks. */
void block_walk_init(struct block_walk *walk, const struct flow_graph *graph);
void block_walk_deinit(struct block_walk *walk);
