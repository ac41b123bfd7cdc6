/*
 * A timer's interrupt waits for the instruction that holds the CPU up, so a sample tells of the instruction before it.
 * The numbers here were fitted against exact counts (docs/measurements.md). A cost of 1 is about a mean instruction.
 */
#include "convert/estimate/timer_model.h"

#include <math.h>

static const double WORK_COSTS[] = {
    [WORK_COMPUTE] = 0.7, [WORK_MOVE] = 0.45, [WORK_LOAD] = 2, [WORK_STORE] = 0.9, [WORK_DIVIDE] = 8,
};
static const double CALL_COST = 1.2, BRANCH_COST = 0.35, INDIRECT_JUMP_COST = 1;
/* A conditional branch that is not taken often leaves no sample at all, so the lack of them says little. */
static const double FALL_THROUGH_TRUST = 0.3;
/* A block that direct branches lead to is seldom in a jump table too. */
static const double SHARED_TARGET_PENALTY = 0.5;
/* A cost is only a guess, so however hot an instruction is, it counts as no more samples than this. */
static const double MOST_EVIDENCE = 0.4;
/* Samples beyond so many times those expected are mostly a stall. */
static const double STALL_FACTOR = 4;
/* What every arc is granted unseen, and the most that all grants may add to a function's samples. */
static const double PRIOR_SAMPLES = 0.01, MOST_PRIOR_SHARE = 0.3;

static double cost_of(const struct instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_INDIRECT_CALL)
        return CALL_COST;
    if (instruction->kind == INSTRUCTION_CONDITIONAL || instruction->kind == INSTRUCTION_JUMP)
        return BRANCH_COST;
    return WORK_COSTS[instruction->work];
}

static double without_stalls(double samples, double expected)
{
    double limit = STALL_FACTOR * expected + 1;
    return samples > limit ? limit * (1 + log(samples / limit) / 2) : samples;
}

static double weight_of(double expected)
{
    return MOST_EVIDENCE / (MOST_EVIDENCE + expected);
}

static void weigh_block(struct arc *arc, const struct flow_graph *graph, const struct flow_block *block, double flow,
                        double sample_weight)
{
    for (size_t i = block->first + 1; i < block->end; i++) {
        double cost = cost_of(&graph->instructions.items[i - 1].decoded), weight = weight_of(flow * cost);
        arc->samples +=
            weight * without_stalls((double)graph->instructions.items[i].samples / sample_weight, flow * cost);
        arc->cost += weight * cost;
    }
}

/* A way into a block. */
struct arrival {
    double cost, trust;
};

static struct arrival arrival_by(const struct flow_graph *graph, const struct arc *arc)
{
    if (arc->from < NODE_FIRST_BLOCK)
        return (struct arrival){arc->from == NODE_HUB ? INDIRECT_JUMP_COST : CALL_COST, 1};
    size_t from = block_of_node(arc->from);
    const struct instruction *last = flow_graph_last_of(graph, from);
    bool is_not_taken = last->kind == INSTRUCTION_CONDITIONAL && block_of_node(arc->to) == from + 1;
    return (struct arrival){cost_of(last), is_not_taken ? FALL_THROUGH_TRUST : 1};
}

/* The samples of a block's first instruction are shared among the ways into it. */
static void weigh_arrivals(struct circulation *network, const struct flow_graph *graph, const double *flows,
                           double sample_weight)
{
    struct arc *arcs = network->arcs.items, *edges = arcs + graph->blocks.count, *end = arcs + network->arcs.count;
    AUTO_FREE double *arriving = memory_zeroed(graph->blocks.count, sizeof *arriving);
    for (const struct arc *arc = edges; arc < end; arc++)
        if (arc->to >= NODE_FIRST_BLOCK)
            arriving[block_of_node(arc->to)] += arc->flow * arrival_by(graph, arc).cost;
    for (struct arc *arc = edges; arc < end; arc++) {
        if (arc->to < NODE_FIRST_BLOCK)
            continue;
        size_t block = block_of_node(arc->to);
        const struct flow_instruction *first = &graph->instructions.items[graph->blocks.items[block].first];
        struct arrival arrival = arrival_by(graph, arc);
        double expected = arriving[block] * flows[block] / arcs[block].flow;
        double weight = weight_of(expected) * arrival.trust, share = arc->flow * arrival.cost / arriving[block];
        arc->samples += weight * share * without_stalls((double)first->samples / sample_weight, expected);
        arc->cost += weight * arrival.cost;
        if (arc->from == NODE_HUB && first->is_target)
            arc->cost += SHARED_TARGET_PENALTY;
    }
}

/* The mean of a block's samples, with the largest pile cut down to what the others make likely. */
static double first_guess(const struct flow_graph *graph, const struct flow_block *block, double sample_weight)
{
    const struct flow_instruction *most = &graph->instructions.items[block->first];
    for (size_t i = block->first; i < block->end; i++)
        if (graph->instructions.items[i].samples > most->samples)
            most = &graph->instructions.items[i];
    double pile = (double)most->samples / sample_weight;
    double others = (double)(flow_graph_samples_in(graph, block) - most->samples) / sample_weight;
    double length = (double)(block->end - block->first);
    return (others + (length > 2 ? without_stalls(pile, others / (length - 1)) : pile)) / length;
}

void timer_model_weigh(struct circulation *network, const struct flow_graph *graph, double sample_weight,
                       bool is_fitted)
{
    AUTO_FREE double *flows = memory_zeroed(graph->blocks.count, sizeof *flows);
    double total = 0;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct flow_block *block = &graph->blocks.items[i];
        flows[i] = is_fitted ? network->arcs.items[i].flow : first_guess(graph, block, sample_weight);
        total += (double)flow_graph_samples_in(graph, block) / sample_weight;
    }
    VECTOR_EACH(arc, &network->arcs) {
        arc->samples = MIN_OF(PRIOR_SAMPLES, MOST_PRIOR_SHARE * total / (double)network->arcs.count);
        arc->cost = 0;
    }
    for (size_t i = 0; i < graph->blocks.count; i++)
        weigh_block(&network->arcs.items[i], graph, &graph->blocks.items[i], flows[i], sample_weight);
    weigh_arrivals(network, graph, flows, sample_weight);
}
