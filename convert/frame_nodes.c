#include "convert/frame_nodes.h"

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
    /* A stack's oldest call has no range before it. llvm-profgen makes up for that outside inlined code only. */
    if (node->caller)
        return;
    uint64_t calls = 0;
    VECTOR_EACH(target, &line->targets)
        add_to_count(&calls, target->count);
    line->count = MAX_OF(line->count, calls);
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
