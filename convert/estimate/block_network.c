#include "convert/estimate/block_network.h"

static size_t start_of(size_t block)
{
    return NODE_FIRST_BLOCK + 2 * block;
}

static size_t end_of(size_t block)
{
    return start_of(block) + 1;
}

bool block_is_filler(const struct flow_graph *graph, size_t block)
{
    const struct flow_block *range = &graph->blocks.items[block];
    for (size_t i = range->first; i < range->end; i++) {
        const struct flow_instruction *instruction = &graph->instructions.items[i];
        if (instruction->decoded.kind != INSTRUCTION_PADDING || instruction->is_target || instruction->samples)
            return false;
    }
    return block > 0 && !instruction_can_fall_through(flow_graph_last_of(graph, block - 1)->kind);
}

static void add_arc(struct circulation *network, size_t from, size_t to)
{
    VECTOR_PUSH(&network->arcs, (struct arc){.from = from, .to = to});
}

/* Jump tables are not read. A target is taken to be a block that nothing falls into. */
static void add_hub(struct circulation *network, const struct flow_graph *graph, const bool *is_fallen_into)
{
    bool is_used = false;
    for (size_t block = 0; block < graph->blocks.count; block++)
        if (flow_graph_last_of(graph, block)->kind == INSTRUCTION_INDIRECT_JUMP) {
            add_arc(network, end_of(block), NODE_HUB);
            is_used = true;
        }
    if (!is_used)
        return;
    add_arc(network, NODE_HUB, NODE_OUTSIDE); /* a tail call */
    for (size_t block = 1; block < graph->blocks.count; block++)
        if (!is_fallen_into[block] && !block_is_filler(graph, block))
            add_arc(network, NODE_HUB, start_of(block));
}

void block_network_build(struct circulation *network, const struct flow_graph *graph)
{
    size_t count = graph->blocks.count, entry = 0;
    *network = (struct circulation){.node_count = start_of(count)};
    AUTO_FREE uint8_t *ways_on = memory_zeroed(count, sizeof *ways_on);
    AUTO_FREE bool *is_fallen_into = memory_zeroed(count, sizeof *is_fallen_into);
    for (size_t block = 0; block < count; block++) {
        add_arc(network, start_of(block), end_of(block));
        if (graph->instructions.items[graph->blocks.items[block].first].decoded.address == graph->entry)
            entry = block;
    }
    add_arc(network, NODE_OUTSIDE, start_of(entry));
    VECTOR_EACH(edge, &graph->edges) {
        if (block_is_filler(graph, edge->from))
            continue;
        add_arc(network, end_of(edge->from), start_of(edge->to));
        ways_on[edge->from]++;
        is_fallen_into[edge->to] |= edge->falls_through;
    }
    add_hub(network, graph, is_fallen_into);
    for (size_t block = 0; block < count; block++) {
        enum instruction_kind kind = flow_graph_last_of(graph, block)->kind;
        if (kind != INSTRUCTION_INDIRECT_JUMP && ways_on[block] < (kind == INSTRUCTION_CONDITIONAL ? 2 : 1))
            add_arc(network, end_of(block), NODE_OUTSIDE);
    }
    circulation_start(network);
}
