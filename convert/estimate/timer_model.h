/* What timer samples say about the arcs of a block network. */
#pragma once

#include "convert/estimate/blind_spots.h"
#include "convert/estimate/block_network.h"
#include "convert/estimate/counted_loops.h"

struct timer_model {
    double sample_weight; /* the graph's samples are divided by it */
    double samples;       /* of the whole function; without any, the rest is empty */
    double exact_share;   /* of those */
    struct loop_map map;
    struct blind_spot *spots; /* for each block */
    counted_loops counted;
};

/* The graph must have its blocks. Without a decoder, no loop is counted. */
void timer_model_init(struct timer_model *model, const struct flow_graph *graph, double sample_weight,
                      const struct binary *binary, struct decoder *decoder);
/* Tells of a direct call in one of the caller's blocks. Both functions have samples. */
void timer_model_add_call(struct timer_model *caller, size_t block, struct timer_model *callee);
/*
 * Sets the samples and the cost of every arc. What samples are worth depends on the flows, so this alternates with
 * timer_model_fit(). Until `is_fitted`, guesses from each block alone stand in for them.
 */
void timer_model_weigh(const struct timer_model *model, struct circulation *network, bool is_fitted);
void timer_model_fit(const struct timer_model *model, struct circulation *network);
void timer_model_deinit(struct timer_model *model);
