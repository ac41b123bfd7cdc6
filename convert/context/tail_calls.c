#include "convert/context/tail_calls.h"

#include "convert/context/context_chain.h"

enum {
    /* Threaded interpreters have more ways than can be walked. A search that passes a limit finds none. */
    MOST_STEPS = 1 << 16,
    MOST_JUMPS = 256,
};

struct recorded_call {
    uint64_t site, callee;
};

struct recorded_jump {
    uint64_t graph, site_and_entry;
    const struct flow_graph *callee;
};

struct known_bridge {
    uint64_t call, callee;
    u64_vector sites;
};

struct search {
    const struct tail_calls *tails;
    const struct flow_graph *goal;
    u64_vector way, found;
    size_t ways, steps;
};

void tail_calls_init(struct tail_calls *tails, const struct unwound *unwound)
{
    *tails = (struct tail_calls){.unwound = unwound};
    VECTOR_EACH(branch, &unwound->branches) {
        const struct unwound_site *from = unwound_site(unwound, unwound_from(branch));
        const struct unwound_site *to = unwound_site(unwound, unwound_to(branch));
        if (!from || from->instruction->decoded.kind == INSTRUCTION_RETURN)
            continue;
        if (unwound_is_call(from->instruction))
            MAP_PUT(&tails->calls, unwound_from(branch), (uintptr_t)to->graph);
        else if (from->graph != to->graph)
            MAP_PUT(&tails->jumps, (uintptr_t)from->graph, branch->sites)->callee = to->graph;
    }
    MAP_SORT(&tails->calls);
    MAP_SORT(&tails->jumps);
}

static bool has_left(const struct search *search, const struct flow_graph *graph)
{
    VECTOR_EACH(site, &search->way)
        if (unwound_site(search->tails->unwound, *site)->graph == graph)
            return true;
    return false;
}

static void explore(struct search *search, const struct flow_graph *graph)
{
    if (graph == search->goal) {
        search->ways++;
        search->found.count = 0;
        VECTOR_APPEND(&search->found, &search->way);
        return;
    }
    if (++search->steps > MOST_STEPS || search->way.count == MOST_JUMPS)
        search->ways = 2;
    if (has_left(search, graph))
        return;
    const struct tail_calls *tails = search->tails;
    for (size_t i = VECTOR_COUNT_UP_TO(&tails->jumps, (uintptr_t)graph - 1);
         i < tails->jumps.count && tails->jumps.items[i].graph == (uintptr_t)graph && search->ways < 2; i++) {
        VECTOR_PUSH(&search->way, tails->jumps.items[i].site_and_entry >> 32);
        explore(search, tails->jumps.items[i].callee);
        search->way.count--;
    }
}

static u64_vector find_bridge(const struct tail_calls *tails, uint64_t call, const struct flow_graph *callee)
{
    struct search search = {.tails = tails, .goal = callee};
    for (size_t i = VECTOR_COUNT_UP_TO(&tails->calls, call - 1);
         i < tails->calls.count && tails->calls.items[i].site == call && search.ways < 2; i++)
        explore(&search, (const struct flow_graph *)tails->calls.items[i].callee);
    VECTOR_DEINIT(&search.way);
    if (search.ways != 1)
        VECTOR_DEINIT(&search.found);
    return search.found;
}

/* Appends the tail calls that lead from a call to the callee. False if there is not exactly one way. */
static bool add_bridge(struct tail_calls *tails, uint64_t call, const struct flow_graph *callee, u64_vector *sites)
{
    const struct instruction *instruction = &unwound_site(tails->unwound, call)->instruction->decoded;
    if (MAP_FIND(&tails->calls, call, (uintptr_t)callee) ||
        (instruction->kind == INSTRUCTION_CALL && instruction->target == callee->entry))
        return true;
    struct known_bridge *bridge = MAP_FIND(&tails->bridges, call, (uintptr_t)callee);
    if (!bridge) {
        bridge = MAP_PUT(&tails->bridges, call, (uintptr_t)callee);
        bridge->sites = find_bridge(tails, call, callee);
    }
    VECTOR_APPEND(sites, &bridge->sites);
    return bridge->sites.count > 0;
}

void tail_calls_list(struct tail_calls *tails, uint64_t stack, const struct flow_graph *leaf, u64_vector *sites)
{
    u64_vector *calls = &tails->open_calls;
    unwound_calls(tails->unwound, stack, calls);
    fold_recursion(calls);
    sites->count = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const struct flow_graph *callee =
            i + 1 < calls->count ? unwound_graph(tails->unwound, calls->items[i + 1]) : leaf;
        VECTOR_PUSH(sites, calls->items[i]);
        /* A compiler looks for the function that is called, and would not find one that it hands on to. */
        if (!add_bridge(tails, calls->items[i], callee, sites) && tails->unwound->has_cuts)
            sites->count = 0;
    }
}

void tail_calls_deinit(struct tail_calls *tails)
{
    VECTOR_EACH(bridge, &tails->bridges)
        VECTOR_DEINIT(&bridge->sites);
    MAP_DEINIT(&tails->bridges);
    MAP_DEINIT(&tails->calls);
    MAP_DEINIT(&tails->jumps);
    VECTOR_DEINIT(&tails->open_calls);
}
