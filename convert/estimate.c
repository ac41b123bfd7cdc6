#include "convert/estimate.h"

#include "binary/probes.h"

/* Keeps the digits that dividing by a block's length would round away. */
enum {
    EXECUTIONS_PER_SAMPLE = 100
};

/* Samples land on a block in proportion to how often it runs and how long it is. */
static void estimate_block(struct flow_graph *graph, const struct flow_block *block)
{
    uint64_t samples = 0, length = block->end - block->first;
    for (size_t i = block->first; i < block->end; i++)
        samples = add_saturating(samples, graph->instructions.items[i].samples);
    uint64_t executions = add_saturating(multiply_saturating(samples, EXECUTIONS_PER_SAMPLE), length - 1) / length;
    for (size_t i = block->first; i < block->end; i++)
        graph->instructions.items[i].executions = executions;
}

static void estimate_calls(const struct hot_code *hot, struct flow_graph *graph)
{
    VECTOR_EACH(instruction, &graph->instructions) {
        const struct instruction *decoded = &instruction->decoded;
        if (!instruction->executions || (decoded->kind != INSTRUCTION_CALL && decoded->kind != INSTRUCTION_JUMP))
            continue;
        struct flow_graph *callee = hot_code_graph_at(hot, decoded->target);
        if (!callee || callee->entry != decoded->target)
            continue;
        VECTOR_PUSH(
            &graph->branches,
            (struct branch_count){.from = decoded->address, .to = decoded->target, .count = instruction->executions});
        callee->entry_count = add_saturating(callee->entry_count, instruction->executions);
    }
}

/* Skid carries samples out of a short first block, and a probe profile has no other place for the calls to it. */
static void raise_entry_block(struct flow_graph *graph)
{
    VECTOR_EACH(block, &graph->blocks) {
        if (graph->instructions.items[block->first].decoded.address != graph->entry)
            continue;
        for (size_t i = block->first; i < block->end; i++)
            graph->instructions.items[i].executions = graph->entry_count;
    }
}

void estimate_executions(struct hot_code *hot)
{
    VECTOR_EACH(graph, &hot->graphs) {
        flow_graph_find_blocks(graph);
        VECTOR_EACH(block, &graph->blocks)
            estimate_block(graph, block);
        estimate_calls(hot, graph);
    }
    bool has_probes = binary_has_probes(hot->binary);
    /* Indirect calls go unseen, so the entry block may know better. */
    VECTOR_EACH(graph, &hot->graphs) {
        const struct flow_instruction *entry = flow_graph_instruction_at(graph, graph->entry);
        if (entry)
            graph->entry_count = MAX_OF(graph->entry_count, entry->executions);
        if (has_probes)
            raise_entry_block(graph);
    }
}
