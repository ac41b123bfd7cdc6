/*
 * A timer's interrupt waits for the instruction that holds the CPU up, so a sample tells of the instruction before it,
 * unless the hardware has noted the exact one. The numbers here were fitted against exact counts
 * (docs/measurements.md). A cost of 1 is about a mean instruction.
 */
#include "convert/estimate/timer_model.h"

#include <math.h>

/* In instructions: the most that retire together, and the fewest that tell how often the one among them runs. */
enum {
    RETIRE_WIDTH = 8,
    LEAST_NEIGHBOURS = 3,
};

static const double WORK_COSTS[] = {
    [WORK_COMPUTE] = 0.7, [WORK_MOVE] = 0.65, [WORK_LOAD] = 2, [WORK_STORE] = 0.4, [WORK_DIVIDE] = 9,
};
static const double CALL_COST = 0.8, BRANCH_COST = 1, INDIRECT_JUMP_COST = 1;
/* A conditional branch that is not taken often leaves no sample at all, so the lack of them says less. */
static const double FALL_THROUGH_TRUST = 0.6;
/* What an instruction without samples is worth on a loop's rim. */
static const double RIM_TRUST = 0.3;
/* A block that direct branches lead to is seldom in a jump table too. */
static const double SHARED_TARGET_PENALTY = 0.5;
/* A cost is only a guess, so however hot an instruction is, it counts as no more samples than this. */
static const double MOST_EVIDENCE = 0.6;
/* One instruction can collect the samples of many that retire with it. Those beyond this cost are mostly a stall. */
static const double STALL_COST = 36;
/* Where it has collected none, a stall starts at this many times what its neighbours make likely. */
static const double STALL_FACTOR = 4;
/* The cost of a cycle in a tight loop, and the samples that it takes to count them. */
static const double PILE_COST = 2, LEAST_PACE_SAMPLES = 20;
/* What every arc is granted unseen, and the most that all grants may add to a function's samples. */
static const double PRIOR_SAMPLES = 0.003, MOST_PRIOR_SHARE = 0.3;
/* The same for each way of a branch, and for the ways into a loop, as most loops are short. */
static const double BRANCH_PRIOR = 0.12, GUARD_PRIOR = 1, LOOP_PRIOR = 1.2, RIM_LOOP_PRIOR = 0.5;
/* The flow at which code is warm enough for half of these. */
static const double WARM_FLOW = 1;

/* How an arm without samples may have run unseen: its most instructions, and the share of its branch that it gets. */
struct hiding {
    size_t length;
    double share;
    bool hides_slow_work;
};

static const struct hiding ANYWHERE = {8, 1.0 / 256, false}, IN_SHADOW = {32, 1.0 / 8, true};

struct weigher {
    const struct timer_model *model;
    const struct flow_graph *graph;
    struct arc *arcs, *end;
    const double *flows; /* for each block: fitted, or guessed */
};

static bool is_call(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_INDIRECT_CALL;
}

static double cost_of(const struct instruction *instruction)
{
    if (is_call(instruction))
        return CALL_COST;
    if (instruction->kind == INSTRUCTION_CONDITIONAL || instruction->kind == INSTRUCTION_JUMP)
        return BRANCH_COST;
    return WORK_COSTS[instruction->work];
}

static double without_stalls(double samples, double most_likely)
{
    double limit = most_likely + 1;
    return samples > limit ? limit * (1 + log(samples / limit) / 2) : samples;
}

/* What the samples of one place in a block are worth. They are already multiplied by the weight. */
struct evidence {
    double weight, samples;
};

static struct evidence evidence_of(const struct weigher *weigher, size_t block, uint64_t samples, double cost,
                                   double most_likely)
{
    double flow = weigher->flows[block], weight = MOST_EVIDENCE / (MOST_EVIDENCE + flow * cost);
    if (!samples && weigher->model->spots[block].is_rim)
        weight *= RIM_TRUST;
    return (struct evidence){weight,
                             weight * without_stalls((double)samples / weigher->model->sample_weight, most_likely)};
}

/*
 * A loop of one block retires the same groups of instructions on every trip, and leaves a pile of samples for each
 * cycle. So the number of piles is a second guess at a trip's cost. Returns the factor that takes the costs halfway
 * there, and less far as the piles near one for each instruction: groups that shift from trip to trip leave that too.
 */
static double pace_of(const struct weigher *weigher, size_t block)
{
    const struct loop_map *map = &weigher->model->map;
    size_t loop = map->blocks[block].small_loop;
    if (!loop || map->small_loops.items[loop - 1].blocks.count > 1)
        return 1;
    const struct flow_block *range = &weigher->graph->blocks.items[block];
    double sum = 0, pairs_in_one_pile = 0, cost = 0;
    for (size_t i = range->first; i < range->end; i++) {
        const struct flow_instruction *each = &weigher->graph->instructions.items[i];
        double samples = (double)each->samples / weigher->model->sample_weight;
        sum += samples;
        pairs_in_one_pile += samples * (samples - 1);
        cost += cost_of(&each->decoded);
    }
    if (sum < LEAST_PACE_SAMPLES || pairs_in_one_pile <= 0)
        return 1;
    double piles = sum * (sum - 1) / pairs_in_one_pile;
    double spread = MIN_OF(piles / (double)(range->end - range->first), 1);
    return pow(PILE_COST * piles / cost, (1 - spread * spread) / 2);
}

/*
 * The most samples that an instruction causes without a stall. Neighbours that all have samples of their own did not
 * retire with it. They are then a better measure than the block's flow, which the stall itself raises.
 */
static double most_without_stall(const struct weigher *weigher, size_t block, size_t index, double cost)
{
    const struct flow_block *range = &weigher->graph->blocks.items[block];
    size_t first = index - MIN_OF(index - range->first, RETIRE_WIDTH - 1);
    size_t end = MIN_OF(index + RETIRE_WIDTH, range->end - 1), sampled = 0;
    double samples = 0, costs = 0, in_a_burst = STALL_COST * weigher->flows[block];
    for (size_t i = first; i < end; i++) {
        const struct flow_instruction *neighbour = &weigher->graph->instructions.items[i];
        if (i == index)
            continue;
        if (!samples_caused_by(neighbour))
            return in_a_burst;
        sampled++;
        samples += (double)samples_caused_by(neighbour) / weigher->model->sample_weight;
        costs += cost_of(&neighbour->decoded);
    }
    return sampled < LEAST_NEIGHBOURS ? in_a_burst : STALL_FACTOR * cost * samples / costs;
}

/* The last instruction's samples that skid are in the next block: see weigh_arrivals(). */
static void weigh_block(const struct weigher *weigher, size_t block)
{
    const struct flow_block *range = &weigher->graph->blocks.items[block];
    double pace = pace_of(weigher, block);
    for (size_t i = range->first; i < range->end; i++) {
        const struct flow_instruction *each = &weigher->graph->instructions.items[i];
        bool is_last = i + 1 == range->end;
        double cost = pace * cost_of(&each->decoded) * (is_last ? weigher->model->exact_share : 1);
        struct evidence evidence = evidence_of(weigher, block, is_last ? each->exact_samples : samples_caused_by(each),
                                               cost, most_without_stall(weigher, block, i, cost));
        weigher->arcs[block].samples += evidence.samples;
        weigher->arcs[block].cost += evidence.weight * cost;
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

/* The samples that have skidded to a block's first instruction are shared among the ways into it. */
static void weigh_arrivals(const struct weigher *weigher)
{
    const struct flow_graph *graph = weigher->graph;
    struct arc *edges = weigher->arcs + graph->blocks.count;
    double skidded_share = 1 - weigher->model->exact_share;
    AUTO_FREE double *arriving = memory_zeroed(graph->blocks.count, sizeof *arriving);
    for (const struct arc *arc = edges; arc < weigher->end; arc++)
        if (arc->to >= NODE_FIRST_BLOCK)
            arriving[block_of_node(arc->to)] += arc->flow * arrival_by(graph, arc).cost;
    for (struct arc *arc = edges; arc < weigher->end; arc++) {
        if (arc->to < NODE_FIRST_BLOCK)
            continue;
        size_t block = block_of_node(arc->to);
        const struct flow_instruction *first = &graph->instructions.items[graph->blocks.items[block].first];
        struct arrival arrival = arrival_by(graph, arc);
        double mean_cost = skidded_share * arriving[block] / weigher->arcs[block].flow;
        struct evidence evidence =
            evidence_of(weigher, block, skidded_samples(first), mean_cost, STALL_COST * weigher->flows[block]);
        arc->samples += arrival.trust * evidence.samples * arc->flow * arrival.cost / arriving[block];
        arc->cost += arrival.trust * evidence.weight * arrival.cost * skidded_share;
        if (arc->from == NODE_HUB && first->is_target)
            arc->cost += SHARED_TARGET_PENALTY;
    }
}

static bool holds_slow_work(const struct flow_graph *graph, size_t block)
{
    for (size_t i = graph->blocks.items[block].first; i < graph->blocks.items[block].end; i++) {
        const struct instruction *each = &graph->instructions.items[i].decoded;
        if (is_call(each) || each->work == WORK_DIVIDE)
            return true;
    }
    return false;
}

/*
 * Whether blocks without samples lead from the edge back to code that runs about as often as the branch, which is what
 * tells an arm from a loop's exit. If so, they get the samples that they would have at their share of its flow.
 */
/* NOLINTNEXTLINE(misc-no-recursion): the hiding's length bounds it. */
static bool grant_hidden_arm(const struct weigher *weigher, size_t edge, double branch_flow, struct hiding *hiding)
{
    const struct loop_map *map = &weigher->model->map;
    size_t block = loop_map_far_end(map, FORWARD, edge);
    if (loop_map_enters_loop(map, edge))
        return false;
    if (weigher->flows[block] >= branch_flow / 2)
        return true;
    if (loop_map_length_of(map, block) > hiding->length || loop_map_samples_in(map, block) ||
        (!hiding->hides_slow_work && holds_slow_work(weigher->graph, block)))
        return false;
    hiding->length -= loop_map_length_of(map, block);
    bool rejoins = flow_graph_last_of(weigher->graph, block)->kind == INSTRUCTION_RETURN &&
                   weigher->arcs[weigher->graph->blocks.count].flow >= branch_flow / 2;
    LOOP_MAP_EACH_EDGE(onward, map, FORWARD, block)
    rejoins = rejoins || grant_hidden_arm(weigher, onward, branch_flow, hiding);
    if (rejoins) {
        struct arc *arc = &weigher->arcs[block], *way_in = &weigher->arcs[map->edges[edge].arc];
        arc->samples += hiding->share * branch_flow * (arc->cost + way_in->cost);
    }
    return rejoins;
}

static void grant_hidden_arms(const struct weigher *weigher, size_t branch)
{
    LOOP_MAP_EACH_EDGE(edge, &weigher->model->map, FORWARD, branch)
    {
        struct hiding hiding = weigher->model->spots[branch].is_shadowed ? IN_SHADOW : ANYWHERE;
        grant_hidden_arm(weigher, edge, weigher->flows[branch], &hiding);
    }
}

/* Draws the branch toward even odds, or into the loop that it guards: on a rim, samples hardly tell the ways apart. */
static void add_branch_prior(const struct weigher *weigher, size_t branch)
{
    const struct loop_map *map = &weigher->model->map;
    const struct blind_spot *spots = weigher->model->spots;
    double flow = weigher->flows[branch], sum = 0;
    LOOP_MAP_EACH_EDGE(edge, map, FORWARD, branch)
    {
        size_t to = loop_map_far_end(map, FORWARD, edge);
        bool is_guard = spots[branch].is_rim && spots[branch].leads_to_loop &&
                        (spots[to].leads_to_loop || map->blocks[to].small_loop);
        double prior = is_guard ? GUARD_PRIOR : BRANCH_PRIOR;
        weigher->arcs[map->edges[edge].arc].samples += prior * flow / (flow + WARM_FLOW);
        sum += prior;
    }
    LOOP_MAP_EACH_EDGE(edge, map, FORWARD, branch)
    weigher->arcs[map->edges[edge].arc].cost += sum / (flow + WARM_FLOW);
}

static void add_loop_prior(const struct weigher *weigher, size_t head)
{
    const struct loop_map *map = &weigher->model->map;
    VECTOR_EACH(counted, &weigher->model->counted)
        if (counted->loop->head == head)
            return;
    double entries = 0, warmth = weigher->flows[head] / (weigher->flows[head] + WARM_FLOW);
    LOOP_MAP_EACH_EDGE(edge, map, BACKWARD, head)
    entries += loop_map_enters_loop(map, edge) ? weigher->arcs[map->edges[edge].arc].flow : 0;
    LOOP_MAP_EACH_EDGE(edge, map, BACKWARD, head)
    {
        struct arc *arc = &weigher->arcs[map->edges[edge].arc];
        struct blind_spot before = weigher->model->spots[loop_map_far_end(map, BACKWARD, edge)];
        /* A short border without samples is little evidence, and a constant pull would overpower it. */
        double prior = before.borders_loop ? RIM_LOOP_PRIOR / (before.is_rim ? 1 : 1 + entries) : LOOP_PRIOR;
        if (loop_map_enters_loop(map, edge))
            arc->samples += prior * warmth * arc->flow / entries;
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
    return (others + (length > 2 ? without_stalls(pile, STALL_COST * others / (length - 1)) : pile)) / length;
}

void timer_model_init(struct timer_model *model, const struct flow_graph *graph, double sample_weight,
                      const struct binary *binary, struct decoder *decoder)
{
    double samples = 0, skidded = 0;
    VECTOR_EACH(instruction, &graph->instructions) {
        samples += (double)instruction->samples;
        skidded += (double)skidded_samples(instruction);
    }
    *model = (struct timer_model){.sample_weight = sample_weight, .samples = samples / sample_weight};
    if (samples <= 0)
        return;
    model->exact_share = 1 - skidded / samples;
    loop_map_init(&model->map, graph);
    model->spots = blind_spots_find(&model->map, sample_weight);
    if (decoder)
        counted_loops_find(&model->counted, &model->map, binary, decoder);
}

/* A rim goes on through the call of a function that starts with its loop. */
void timer_model_add_call(struct timer_model *caller, size_t block, struct timer_model *callee)
{
    const struct flow_graph *graph = callee->map.graph;
    bool starts_at_entry = graph->instructions.items[0].decoded.address == graph->entry;
    if (!starts_at_entry || !callee->spots[0].leads_to_loop || !loop_map_samples_in(&caller->map, block))
        return;
    caller->spots[block].is_rim = true;
    if (callee->spots[0].is_rim)
        return;
    for (size_t i = 0; i < graph->blocks.count; i++)
        callee->spots[i].is_rim |= callee->spots[i].borders_loop == callee->spots[0].borders_loop;
}

void timer_model_weigh(const struct timer_model *model, struct circulation *network, bool is_fitted)
{
    const struct flow_graph *graph = model->map.graph;
    struct arc *arcs = network->arcs.items;
    AUTO_FREE double *flows = memory_zeroed(graph->blocks.count, sizeof *flows);
    struct weigher weigher = {model, graph, arcs, arcs + network->arcs.count, flows};
    VECTOR_EACH(arc, &network->arcs) {
        arc->samples = MIN_OF(PRIOR_SAMPLES, MOST_PRIOR_SHARE * model->samples / (double)network->arcs.count);
        arc->cost = 0;
    }
    for (size_t block = 0; block < graph->blocks.count; block++) {
        flows[block] =
            is_fitted ? arcs[block].flow : first_guess(graph, &graph->blocks.items[block], model->sample_weight);
        weigh_block(&weigher, block);
    }
    weigh_arrivals(&weigher);
    for (size_t block = 0; block < graph->blocks.count; block++) {
        if (model->map.blocks[block].starts_loop)
            add_loop_prior(&weigher, block);
        if (flow_graph_last_of(graph, block)->kind != INSTRUCTION_CONDITIONAL)
            continue;
        if (is_fitted && flows[block] >= WARM_FLOW)
            grant_hidden_arms(&weigher, block);
        add_branch_prior(&weigher, block);
    }
    counted_loops_weigh(&model->counted, &model->map, network);
}

void timer_model_fit(const struct timer_model *model, struct circulation *network)
{
    circulation_improve(network);
    counted_loops_impose(&model->counted, &model->map, network);
}

void timer_model_deinit(struct timer_model *model)
{
    VECTOR_DEINIT(&model->counted);
    free(model->spots);
    loop_map_deinit(&model->map);
}
