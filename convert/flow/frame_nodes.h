/* What line and probe profiles share: where each inline frame's counts go, and how calls and totals are added. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

struct frame_node {
    uint64_t frame, unused_key;
    const void *caller;                /* the frame that this one is inlined into, or NULL */
    struct function_profile *function; /* NULL if the frame is left out */
    uint64_t total;                    /* of the frame's own instructions or probes */
};

/* By the address of a source frame or a probe frame. */
typedef MAP(struct frame_node) frame_nodes;

/* The caller must have its node already. Earlier nodes move. */
struct frame_node *frame_nodes_add(frame_nodes *nodes, const void *frame, const void *caller);
/* Counts calls of `callee` from a place in a frame that is not left out. */
void frame_node_add_calls(const struct frame_node *node, struct profile *profile, struct location at,
                          const char *callee, uint64_t count);
/* Gives each function its total, which takes in all that is inlined into it, and frees the nodes. */
void frame_nodes_finish(frame_nodes *nodes);
