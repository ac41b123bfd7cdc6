#include "convert/layout/block_plan.h"

#include "convert/estimate/estimate.h"
#include "convert/layout/layout.h"

/* A block that holds code. */
struct located_block {
    uint64_t start;
    size_t block, function;
};

struct pair_count {
    uint64_t from, to, count;
};
typedef MAP(struct pair_count) pair_counts;

struct hot_function {
    uint64_t function, unused_key;
    pair_counts edges; /* between the map's blocks */
};

struct planner {
    const struct block_map *map;
    bool from_stacks;
    VECTOR(struct located_block) located; /* sorted */
    uint64_t *counts;                     /* for each of the map's blocks */
    MAP(struct hot_function) functions;
    pair_counts calls; /* between the map's functions */
};

static int compare_located(const void *left, const void *right)
{
    const struct located_block *a = left, *b = right;
    return a->start != b->start ? compare_u64(a->start, b->start) : compare_u64(a->block, b->block);
}

static void locate_blocks(struct planner *planner)
{
    const struct block_map *map = planner->map;
    for (size_t function = 0; function < map->functions.count; function++) {
        size_t first = map->functions.items[function].first;
        for (size_t i = first; i < first + map->functions.items[function].count; i++)
            if (map->blocks.items[i].start < map->blocks.items[i].end)
                VECTOR_PUSH(&planner->located, (struct located_block){map->blocks.items[i].start, i, function});
    }
    VECTOR_SORT(&planner->located, compare_located);
}

/* Padding belongs to the block before it. */
static const struct located_block *block_around(const struct planner *planner, const struct flow_graph *graph,
                                                uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(&planner->located, address);
    const struct located_block *found = count ? &planner->located.items[count - 1] : NULL;
    return found && found->start >= graph->extent.start ? found : NULL;
}

static const struct located_block *block_at(const struct planner *planner, uint64_t address)
{
    size_t count = VECTOR_COUNT_UP_TO(&planner->located, address);
    return count && planner->located.items[count - 1].start == address ? &planner->located.items[count - 1] : NULL;
}

static void raise_count(struct planner *planner, const struct located_block *block, uint64_t count)
{
    if (!count)
        return;
    planner->counts[block->block] = MAX_OF(planner->counts[block->block], count);
    MAP_PUT(&planner->functions, block->function, 0);
}

static void add_pair(pair_counts *pairs, uint64_t from, uint64_t to, uint64_t count)
{
    struct pair_count *pair = MAP_PUT(pairs, from, to);
    pair->count = add_saturating(pair->count, count);
}

static void add_edge(struct planner *planner, const struct located_block *from, const struct located_block *to,
                     uint64_t count)
{
    if (!from || !to || !count || from->function != to->function)
        return;
    raise_count(planner, from, count);
    raise_count(planner, to, count);
    struct hot_function *function = MAP_PUT(&planner->functions, from->function, 0);
    add_pair(&function->edges, from->block, to->block, count);
}

static void count_blocks_and_edges(struct planner *planner, const struct flow_graph *graph)
{
    const struct flow_instruction *instructions = graph->instructions.items;
    VECTOR_EACH(instruction, &graph->instructions) {
        const struct located_block *block = block_around(planner, graph, instruction->decoded.address);
        if (block)
            raise_count(planner, block, instruction->executions);
    }
    VECTOR_EACH(edge, &graph->edges) {
        const struct flow_instruction *last = &instructions[graph->blocks.items[edge->from].end - 1];
        const struct flow_instruction *next = &instructions[graph->blocks.items[edge->to].first];
        add_edge(planner, block_around(planner, graph, last->decoded.address), block_at(planner, next->decoded.address),
                 planner->from_stacks ? edge->count : MIN_OF(last->executions, next->executions));
    }
}

/* Calls, and jumps between the parts of a function that is split already. */
static void count_departures(struct planner *planner, const struct flow_graph *graph)
{
    VECTOR_EACH(branch, &graph->branches) {
        const struct located_block *from = block_around(planner, graph, branch->from);
        const struct located_block *to = block_at(planner, branch->to);
        if (!from || !to || flow_graph_instruction_at(graph, branch->to) ||
            flow_graph_instruction_at(graph, branch->from)->decoded.kind == INSTRUCTION_RETURN)
            continue;
        if (from->function == to->function)
            add_edge(planner, from, to, branch->count);
        else
            add_pair(&planner->calls, from->function, to->function, branch->count);
    }
}

/* Fills in which blocks stay in the function. */
static void choose_blocks(struct planner *planner, const struct mapped_function *function, bool *stays)
{
    const struct mapped_block *blocks = &planner->map->blocks.items[function->first];
    uint64_t *counts = &planner->counts[function->first];
    bool has_cold_pad = false;
    for (size_t i = function->count; i-- > 0;) {
        /* An empty block has no address of its own to be counted at. */
        if (blocks[i].start == blocks[i].end && blocks[i].can_fall_through && i + 1 < function->count)
            counts[i] = counts[i + 1];
        stays[i] = i == 0 || counts[i] || !planner->from_stacks;
        has_cold_pad |= blocks[i].is_landing_pad && !stays[i];
    }
    /* A function's landing pads must all be in one section. */
    for (size_t i = 1; i < function->count; i++)
        stays[i] &= !(has_cold_pad && blocks[i].is_landing_pad);
}

/* Also describes the result as a node of the call graph. */
static struct planned_function plan_function(struct planner *planner, const struct hot_function *hot,
                                             struct layout_node *whole)
{
    const struct mapped_function *function = &planner->map->functions.items[hot->function];
    const struct mapped_block *blocks = &planner->map->blocks.items[function->first];
    AUTO_FREE bool *stays = memory_zeroed(function->count, sizeof *stays);
    AUTO_FREE size_t *nodes = memory_zeroed(function->count, sizeof *nodes);
    choose_blocks(planner, function, stays);

    CLEANUP(layout_graph_deinit) struct layout_graph graph = {0};
    CLEANUP(u64_vector_deinit) u64_vector ids = {0};
    uint64_t work = 0;
    for (size_t i = 0; i < function->count; i++) {
        struct layout_node node = {blocks[i].end - blocks[i].start, planner->counts[function->first + i]};
        if (!stays[i])
            continue;
        nodes[i] = graph.nodes.count;
        VECTOR_PUSH(&graph.nodes, node);
        VECTOR_PUSH(&ids, blocks[i].id);
        if (!node.size && i + 1 < function->count && stays[i + 1])
            VECTOR_PUSH(&graph.edges, (struct layout_edge){nodes[i], nodes[i] + 1, node.count});
        whole->size = add_saturating(whole->size, node.size);
        work = add_saturating(work, multiply_saturating(node.size, node.count));
    }
    whole->count = work / MAX_OF(whole->size, 1);
    VECTOR_EACH(edge, &hot->edges) {
        size_t from = edge->from - function->first, to = edge->to - function->first;
        while (to > 0 && to - 1 > from && stays[to - 1] && blocks[to - 1].start == blocks[to].start)
            to--;
        if (stays[from] && stays[to])
            VECTOR_PUSH(&graph.edges, (struct layout_edge){nodes[from], nodes[to], edge->count});
    }

    struct planned_function planned = {.entry = function->entry, .has_cold_part = ids.count < function->count};
    AUTO_FREE size_t *order = layout_blocks(&graph);
    for (size_t i = 0; i < ids.count; i++)
        VECTOR_PUSH(&planned.ids, ids.items[order[i]]);
    return planned;
}

static void plan_functions(struct planner *planner, struct block_plan *plan)
{
    size_t count = planner->functions.count;
    MAP_SORT(&planner->functions);
    MAP_SORT(&planner->calls);
    CLEANUP(layout_graph_deinit) struct layout_graph graph = {0};
    AUTO_FREE struct planned_function *planned = memory_zeroed(count, sizeof *planned);
    for (size_t i = 0; i < count; i++) {
        struct layout_node node = {0};
        planned[i] = plan_function(planner, &planner->functions.items[i], &node);
        VECTOR_PUSH(&graph.nodes, node);
    }
    const struct hot_function *first = planner->functions.items;
    VECTOR_EACH(call, &planner->calls) {
        const struct hot_function *from = MAP_FIND(&planner->functions, call->from, 0);
        const struct hot_function *to = MAP_FIND(&planner->functions, call->to, 0);
        if (from && to)
            VECTOR_PUSH(&graph.edges, (struct layout_edge){(size_t)(from - first), (size_t)(to - first), call->count});
    }
    AUTO_FREE size_t *order = layout_functions(&graph);
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&plan->functions, planned[order[i]]);
}

void block_plan_init(struct block_plan *plan, struct hot_code *hot, const struct block_map *map,
                     const struct conversion *conversion)
{
    *plan = (struct block_plan){0};
    bool from_stacks = conversion->scale.from_stacks;
    AUTO_FREE uint64_t *counts = memory_zeroed(map->blocks.count, sizeof *counts);
    struct planner planner = {.map = map, .from_stacks = from_stacks, .counts = counts};
    locate_blocks(&planner);
    VECTOR_EACH(graph, &hot->graphs) {
        VECTOR_EACH(instruction, &graph->instructions)
            instruction->starts_block |= block_at(&planner, instruction->decoded.address) != NULL;
        flow_graph_find_blocks(graph);
        if (graph->name && !block_around(&planner, graph, graph->extent.end - 1))
            plan->unmapped = add_saturating(plan->unmapped, graph->amount);
    }
    if (!from_stacks)
        estimate_executions(hot, &conversion->options);
    VECTOR_EACH(graph, &hot->graphs) {
        count_blocks_and_edges(&planner, graph);
        count_departures(&planner, graph);
    }
    plan_functions(&planner, plan);
    VECTOR_EACH(function, &planner.functions)
        MAP_DEINIT(&function->edges);
    MAP_DEINIT(&planner.functions);
    MAP_DEINIT(&planner.calls);
    VECTOR_DEINIT(&planner.located);
}

void block_plan_deinit(struct block_plan *plan)
{
    VECTOR_EACH(function, &plan->functions)
        u64_vector_deinit(&function->ids);
    VECTOR_DEINIT(&plan->functions);
}
