#include "convert/estimate/estimate.h"

#include "binary/code/probes.h"
#include "convert/estimate/count_repair.h"
#include "convert/estimate/indirect_calls.h"

/* The fit draws a function's entries and its calls together only so far. Less than this is no sign of other calls. */
static const double LEAST_ENTRIES_PER_CALL = 1.05;

/* Samples land on a block in proportion to how often it runs and how long it is. */
static void estimate_block(struct flow_graph *graph, const struct flow_block *block)
{
    uint64_t samples = flow_graph_samples_in(graph, block), length = block->end - block->first;
    uint64_t executions = add_saturating(multiply_saturating(samples, EXECUTIONS_PER_SAMPLE), length - 1) / length;
    for (size_t i = block->first; i < block->end; i++)
        graph->instructions.items[i].executions = executions;
}

static void estimate_calls(const struct hot_code *hot, struct flow_graph *graph)
{
    VECTOR_EACH(instruction, &graph->instructions) {
        const struct instruction *decoded = &instruction->decoded;
        struct flow_graph *callee = instruction->executions ? hot_code_callee_of(hot, decoded) : NULL;
        if (!callee)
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

void estimate_executions(struct hot_code *hot, const struct conversion_options *options)
{
    VECTOR_EACH(graph, &hot->graphs)
        flow_graph_find_blocks(graph);
    if (options->raw_counts) {
        VECTOR_EACH(graph, &hot->graphs)
            VECTOR_EACH(block, &graph->blocks)
                estimate_block(graph, block);
    } else {
        count_repair(hot, hot->sample_weight * (double)MAX_OF(options->window_weight, 1), options->jobs);
    }
    VECTOR_EACH(graph, &hot->graphs)
        estimate_calls(hot, graph);
    if (!options->raw_counts)
        indirect_calls_estimate(hot);
    bool has_probes = binary_has_probes(hot->binary);
    /* Indirect calls are not counted, so the entry block may know better. */
    VECTOR_EACH(graph, &hot->graphs) {
        const struct flow_instruction *entry = flow_graph_instruction_at(graph, graph->entry);
        if (entry && (double)entry->executions > LEAST_ENTRIES_PER_CALL * (double)graph->entry_count)
            graph->entry_count = entry->executions;
        if (has_probes)
            raise_entry_block(graph);
    }
}
