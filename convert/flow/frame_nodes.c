#include "convert/flow/frame_nodes.h"

struct frame_node *frame_nodes_add(frame_nodes *nodes, const void *frame, const void *caller)
{
    struct frame_node *node = MAP_PUT(nodes, (uintptr_t)frame, 0);
    node->caller = caller;
    return node;
}

void frame_node_add_calls(const struct frame_node *node, struct profile *profile, struct location at,
                          const char *callee, uint64_t count)
{
    struct profile_line *line = profile_line(node->function, at);
    add_to_count(&profile_target(profile, line, callee)->count, count);
    /* llvm-profgen does this outside inlined code only. */
    if (!node->caller)
        profile_line_raise_to_calls(line);
}

void frame_nodes_finish(frame_nodes *nodes)
{
    /* Callers come before their callees. */
    for (size_t i = nodes->count; i-- > 0;) {
        const struct frame_node *node = &nodes->items[i];
        if (node->function)
            add_to_count(&node->function->total, node->total);
        if (node->caller)
            add_to_count(&MAP_PUT(nodes, (uintptr_t)node->caller, 0)->total, node->total);
    }
    MAP_DEINIT(nodes);
}
