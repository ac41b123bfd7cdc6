/* The most likely flows in a network that conserves flow, when each arc's samples are Poisson with mean flow * cost. */
#pragma once

#include "base/vector.h"

struct arc {
    size_t from, to; /* nodes */
    double samples;  /* above 0, which keeps the flow above 0 */
    double cost;     /* at least 0, and above 0 somewhere on every directed cycle */
    double flow;
};

/* All zeros is empty. Flow enters and leaves through node 0. */
struct circulation {
    size_t node_count;
    VECTOR(struct arc) arcs;
};

/*
 * Sets flows that are conserved. Where node 0 cannot reach an arc, or be reached from it, this first appends an arc
 * between node 0 and the lowest node that needs one. Set samples and costs afterwards.
 */
void circulation_start(struct circulation *network);
/* Moves the flows toward the best, in work that is about linear in the arcs. Samples and costs may change between
 * calls. */
void circulation_improve(struct circulation *network);
void circulation_deinit(struct circulation *network);
