#include "convert/context/context_sizes.h"

#include "convert/llvm/function_names.h"

struct frame_size {
    uint64_t frame, unused_key, size;
};

static struct trie_node *step_out(struct context_trie *sizes, struct trie_node *node, struct location at,
                                  const char *name)
{
    AUTO_FREE char *canonical = function_name_canonical(name);
    return context_trie_child(sizes, node, at, context_trie_function(sizes, canonical));
}

/* llvm-profgen leaves a line's discriminator packed here, so such a call site matches no context. */
static struct location call_site_of(const struct source_frame *frame, bool by_probes)
{
    uint32_t packed = frame->call_discriminator;
    if (by_probes)
        return (struct location){.offset = packed >> 3 & (packed >> 28 & 1 ? 0x1fff : 0xffff)};
    return (struct location){(frame->call_line - frame->caller->declaration_line) & 0xffff, packed};
}

static void add_code(struct context_trie *sizes, const struct flow_graph *graph, bool by_probes)
{
    AUTO_MAP MAP(struct frame_size) frames = {0};
    VECTOR_EACH(instruction, &graph->instructions) {
        const struct source_interval *interval =
            VECTOR_RANGE_AT(&graph->source->intervals, instruction->decoded.address);
        MAP_PUT(&frames, (uintptr_t)(interval ? interval->frame : graph->source->frame), 0)->size +=
            instruction->decoded.size;
    }
    VECTOR_EACH(entry, &frames) {
        const struct source_frame *frame = (const struct source_frame *)entry->frame;
        struct trie_node *node = step_out(sizes, &sizes->root, (struct location){0}, frame->name);
        for (; frame->caller; frame = frame->caller)
            node = step_out(sizes, node, call_site_of(frame, by_probes), frame->caller->name);
        node->has_size = true;
        node->size += entry->size;
    }
}

/* A copy that has probes and no code was optimized away: its size is known, and 0. */
static void add_probe_frame(struct context_trie *sizes, const struct probe_frame *frame)
{
    if (frame->probe_count) {
        struct trie_node *node = step_out(sizes, &sizes->root, (struct location){0}, frame->function->name);
        for (const struct probe_frame *inner = frame; inner->caller; inner = inner->caller)
            node = step_out(sizes, node, (struct location){.offset = inner->call_id}, inner->caller->function->name);
        node->has_size = true;
    }
    for (const struct probe_frame *callee = frame->first_callee; callee; callee = callee->next_sibling)
        add_probe_frame(sizes, callee);
}

void context_sizes_build(struct context_trie *sizes, const struct hot_code *hot, const struct probes *probes)
{
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source)
            add_code(sizes, graph, probes != NULL);
    for (size_t i = 0; probes && i < probes->functions.count; i++)
        add_probe_frame(sizes, probes->functions.items[i]);
}

uint64_t context_sizes_find(struct context_trie *sizes, const struct trie_node *context)
{
    const struct trie_node *node = &sizes->root, *best = NULL;
    for (struct location at = {0}; context->parent; at = context->at, context = context->parent) {
        const struct trie_node *outer = trie_node_find(node, at, context_trie_function(sizes, context->function->name));
        if (!outer)
            break;
        node = outer;
        best = node->has_size ? node : best;
    }
    /* The function has code only under other callers: any of those copies will do. */
    while (!best && node->children.count) {
        node = node->children.items[0];
        best = node->has_size ? node : NULL;
    }
    return best ? best->size : 0;
}
