#include "convert/estimate/count_repair.h"

#include "base/parallel.h"
#include "binary/references.h"
#include "convert/estimate/indirect_calls.h"
#include "convert/estimate/timer_model.h"

#include <math.h>

enum {
    ROUNDS = 5
};

/* How many samples the agreement of a function's entry with its calls is worth, and with how many of its own it is half
 * that. */
static const double MOST_AGREEMENT = 100, HALF_AGREEMENT_SAMPLES = 10;
/* A short way into a function often has no samples, so its calls know better, unless a counted loop tells. */
static const double SAY_OF_QUIET_ENTRY = 0.03;
/* What a sample in a calling block says of the calls, if one in the callee's first block says 1. */
static const double CALL_SAMPLE_WORTH = 0.3;
/* A block without samples is cold if its flow is below both of these. In a sparse function it may just have been
 * missed. */
static const double COLD_FLOW = 0.05, COLD_SHARE_OF_HOTTEST = 0.1;

struct call_site {
    size_t block, callee;
};

struct function_model {
    struct circulation network; /* empty without samples */
    VECTOR(struct call_site) calls;
    struct timer_model timer;
    double called;            /* the flow of its direct call sites */
    double samples_at_calls;  /* in their blocks */
    bool has_only_seen_calls; /* its address is not taken, and no code without samples jumps to it */
    double direct_share;      /* of its entries: those that the direct calls are to agree with */
    double agreed, agreement; /* the entry flow that it and they are drawn to, and by how many samples */
};

struct repair {
    const struct hot_code *hot;
    struct function_model *models; /* for each graph */
    const double *indirect_shares; /* likewise */
    int round;
};

static struct arc *entry_arc(const struct repair *repair, size_t index)
{
    return &repair->models[index].network.arcs.items[repair->hot->graphs.items[index].blocks.count];
}

static struct error *fit_function(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct repair *repair = context;
    struct function_model *model = &repair->models[index];
    if (!model->network.arcs.count)
        return NULL;
    struct arc *arcs = model->network.arcs.items, *entry = entry_arc(repair, index);
    timer_model_weigh(&model->timer, &model->network, repair->round > 0);
    if (repair->round > 0) {
        entry->samples += model->agreement;
        entry->cost += model->agreement > 0 ? model->agreement * model->direct_share / model->agreed : 0;
        VECTOR_EACH(call, &model->calls) {
            const struct function_model *callee = &repair->models[call->callee];
            arcs[call->block].samples += callee->agreement * arcs[call->block].flow / callee->called;
            arcs[call->block].cost += callee->agreement / callee->agreed;
        }
    }
    timer_model_fit(&model->timer, &model->network);
    return NULL;
}

static void sum_calls(const struct repair *repair)
{
    struct function_model *models = repair->models;
    size_t count = repair->hot->graphs.count;
    for (size_t i = 0; i < count; i++)
        models[i].called = 0;
    for (size_t i = 0; i < count; i++)
        VECTOR_EACH(call, &models[i].calls)
            models[call->callee].called += models[i].network.arcs.items[call->block].flow;
}

/* A jump from a function without samples may be hot, as that is all that some wrappers are. */
static void find_unseen_ways_in(const struct repair *repair)
{
    const struct hot_code *hot = repair->hot;
    AUTO_MAP key_set entries = {0};
    for (size_t i = 0; i < hot->graphs.count; i++)
        if (repair->models[i].called > 0)
            MAP_PUT(&entries, hot->graphs.items[i].entry, 0);
    AUTO_VECTOR references found = {0};
    if (!entries.count || !references_find(&found, hot->binary, &entries))
        return;
    VECTOR_EACH(reference, &found) {
        const struct flow_graph *from = reference->is_jump ? hot_code_graph_at(hot, reference->from) : NULL;
        if (!from || repair->models[from - hot->graphs.items].timer.samples <= 0)
            MAP_REMOVE(&entries, reference->to, 0);
    }
    for (size_t i = 0; i < hot->graphs.count; i++)
        repair->models[i].has_only_seen_calls = MAP_FIND(&entries, hot->graphs.items[i].entry, 0) != NULL;
}

/* Of a function's entries against its fewer calls, when these are all: by the samples that speak for each. */
static double say_of_entry(const struct repair *repair, size_t index)
{
    const struct function_model *model = &repair->models[index];
    const struct loop_map *map = &model->timer.map;
    size_t first = block_of_node(entry_arc(repair, index)->to);
    uint64_t samples = map->blocks[first].starts_loop ? 0 : loop_map_samples_in(map, first);
    double for_entry = 1 + (double)samples / model->timer.sample_weight;
    return for_entry / (for_entry + 1 + CALL_SAMPLE_WORTH * model->samples_at_calls);
}

static void compare_calls_with_entries(const struct repair *repair)
{
    struct function_model *models = repair->models;
    for (size_t i = 0; i < repair->hot->graphs.count; i++) {
        struct function_model *model = &models[i];
        if (model->called <= 0)
            continue;
        double entered = entry_arc(repair, i)->flow;
        /* Callers tell time and not calls, so they may explain more entries than calls, but never make them fewer. */
        model->direct_share = model->has_only_seen_calls || entered <= model->called
                                  ? 1
                                  : MAX_OF(1 - repair->indirect_shares[i], model->called / entered);
        entered *= model->direct_share;
        /* Many more entries than direct calls mean calls that cannot be seen: indirect ones, or from other files. */
        double excess = MAX_OF(log(entered / model->called), 0);
        bool may_be_unseen = entered < model->called && !model->timer.counted.count;
        double say = may_be_unseen ? SAY_OF_QUIET_ENTRY : 0.5;
        if (model->has_only_seen_calls && excess > 0) {
            say = say_of_entry(repair, i);
            excess = 0;
        }
        model->agreed = model->called * pow(entered / model->called, say);
        model->agreement = MOST_AGREEMENT * model->timer.samples / (model->timer.samples + HALF_AGREEMENT_SAMPLES) /
                           (1 + pow(excess, 4));
    }
}

static void find_calls(const struct repair *repair, size_t index)
{
    const struct hot_code *hot = repair->hot;
    const struct flow_graph *graph = &hot->graphs.items[index];
    for (size_t block = 0; block < graph->blocks.count; block++)
        for (size_t i = graph->blocks.items[block].first; i < graph->blocks.items[block].end; i++) {
            const struct instruction *decoded = &graph->instructions.items[i].decoded;
            const struct flow_graph *callee = hot_code_callee_of(hot, decoded);
            if (!callee || (callee == graph && decoded->kind == INSTRUCTION_JUMP))
                continue;
            size_t number = (size_t)(callee - hot->graphs.items);
            if (repair->models[number].timer.samples <= 0)
                continue;
            VECTOR_PUSH(&repair->models[index].calls, (struct call_site){block, number});
            repair->models[number].samples_at_calls +=
                (double)flow_graph_samples_in(graph, &graph->blocks.items[block]) /
                repair->models[index].timer.sample_weight;
            timer_model_add_call(&repair->models[index].timer, block, &repair->models[number].timer);
        }
}

static void set_executions(struct flow_graph *graph, const struct function_model *model, double per_flow)
{
    const struct arc *arcs = model->network.arcs.items;
    double most = 0;
    for (size_t block = 0; arcs && block < graph->blocks.count; block++)
        most = MAX_OF(most, arcs[block].flow);
    for (size_t block = 0; block < graph->blocks.count; block++) {
        const struct flow_block *range = &graph->blocks.items[block];
        double flow = arcs && !block_is_filler(graph, block) ? arcs[block].flow : 0;
        if (!flow_graph_samples_in(graph, range) && flow < MIN_OF(COLD_FLOW, COLD_SHARE_OF_HOTTEST * most))
            flow = 0;
        uint64_t executions = (uint64_t)MIN_OF(ceil(flow * per_flow), 0x1p63);
        for (size_t i = range->first; i < range->end; i++)
            graph->instructions.items[i].executions = executions;
    }
}

/* The network has an arc for each edge, in their order, after those of the blocks and the entry. */
static void set_edge_counts(struct flow_graph *graph, const struct function_model *model, double per_flow)
{
    size_t next = graph->blocks.count + 1;
    VECTOR_EACH(edge, &graph->edges) {
        bool has_arc = model->network.arcs.count && !block_is_filler(graph, edge->from);
        double flow = has_arc ? model->network.arcs.items[next++].flow : 0;
        edge->count = (uint64_t)MIN_OF(flow * per_flow, 0x1p63);
    }
}

void count_repair(struct hot_code *hot, double sample_weight, size_t jobs)
{
    size_t count = hot->graphs.count;
    AUTO_FREE struct function_model *models = memory_zeroed(count, sizeof *models);
    AUTO_FREE double *indirect_shares = indirect_calls_shares(hot);
    struct repair repair = {.hot = hot, .models = models, .indirect_shares = indirect_shares};
    struct decoder *decoder;
    error_destroy(decoder_create(binary_machine(hot->binary), &decoder)); /* the graphs were decoded with one */
    for (size_t i = 0; i < count; i++)
        timer_model_init(&models[i].timer, &hot->graphs.items[i], sample_weight, hot->binary, decoder);
    decoder_destroy(decoder);
    for (size_t i = 0; i < count; i++)
        if (models[i].timer.samples > 0) {
            block_network_build(&models[i].network, &hot->graphs.items[i]);
            find_calls(&repair, i);
        }
    for (; repair.round < ROUNDS; repair.round++) {
        error_destroy(parallel_for(count, jobs, fit_function, &repair)); /* it cannot fail */
        sum_calls(&repair);
        if (repair.round == 0)
            find_unseen_ways_in(&repair);
        compare_calls_with_entries(&repair);
    }
    double per_flow = sample_weight * (double)EXECUTIONS_PER_SAMPLE;
    for (size_t i = 0; i < count; i++) {
        set_executions(&hot->graphs.items[i], &models[i], per_flow);
        set_edge_counts(&hot->graphs.items[i], &models[i], per_flow);
        circulation_deinit(&models[i].network);
        timer_model_deinit(&models[i].timer);
        VECTOR_DEINIT(&models[i].calls);
    }
}
