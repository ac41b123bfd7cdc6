/*
 * A node's flow is what enters it, times the chance that a continued trace outlives it, plus the rest of that chance
 * times what is due to it. Returns are never followed, since they would lead to all callers alike. Instead a call
 * passes on the part of its flow that lives through the callee, and gets a share of the flow that arises in the callee.
 */
#include "convert/estimate/flow_chain.h"

#include <math.h>

enum {
    LEAST_VISITS = 1 << 20,
    VISITS_PER_LINK = 30,
    WORD_BITS = 64,
};

/* Smaller changes are not passed on. In a loop they add up once for each trip within the horizon. */
static const double LEAST_CHANGE = 1e-7, LEAST_FLOW_CHANGE = 1e-4;
/* Which calls throw depends on the caller. So beyond this share of escapes, only observed returns are trusted. */
static const double MOST_ESCAPES = 0.05;

/* The chances that a trace, continued from a node's start, lives to leave the function in each way. */
struct fate {
    double returns, escapes;
};

struct node_state {
    struct fate fate;
    double survival; /* of this node alone */
    double trust;    /* of a call: how far the chain decides its returns */
    double leaving;  /* the flow that it returns from its function */
};

struct function_state {
    double entered;   /* observed entries, as the mean of calls and returns */
    double arising;   /* the flow that it returns, beyond what came in by its entry */
    double announced; /* the same, as its callers know it */
};

/* Items are the nodes, and then the functions. */
struct solver {
    struct chain_node *nodes;
    const struct chain_link *links;
    size_t node_count, link_count, item_count;
    struct node_state *states;
    struct function_state *functions;
    uint32_t *first_entrances;    /* for each item, and one more */
    struct chain_link *entrances; /* the links that lead into each item */
    uint64_t *stale;              /* a bit for each item */
    size_t visits;
    bool is_alone; /* each function is being solved for its observed entries */
};

struct link_span {
    const struct chain_link *items;
    size_t count;
};

static struct link_span links_from(struct solver *solver, size_t node)
{
    size_t first = solver->nodes[node].first_link, count = solver->nodes[node].end_link - first;
    solver->visits += count;
    return (struct link_span){count ? solver->links + first : NULL, count};
}

static struct link_span links_into(struct solver *solver, size_t item)
{
    size_t first = solver->first_entrances[item], count = solver->first_entrances[item + 1] - first;
    solver->visits += count;
    return (struct link_span){solver->entrances + first, count};
}

static void mark_stale(struct solver *solver, size_t item)
{
    solver->stale[item / WORD_BITS] |= UINT64_C(1) << item % WORD_BITS;
}

/* A call or a tail call. */
static bool enters_function(const struct solver *solver, const struct chain_link *link)
{
    const struct chain_node *from = &solver->nodes[link->from];
    return from->is_call || from->function != solver->nodes[link->to].function;
}

static void sort_entrances(struct solver *solver)
{
    uint32_t *firsts = solver->first_entrances;
    struct link_span all = {solver->links, solver->link_count};
    VECTOR_EACH(link, &all) {
        firsts[link->to]++;
        firsts[solver->node_count + solver->nodes[link->to].function] += enters_function(solver, link);
    }
    for (size_t i = 0; i < solver->item_count; i++)
        firsts[i + 1] += firsts[i];
    VECTOR_EACH(link, &all) {
        solver->entrances[--firsts[link->to]] = *link;
        if (enters_function(solver, link))
            solver->entrances[--firsts[solver->node_count + solver->nodes[link->to].function]] = *link;
    }
}

/* Over the node's links. The chance of one that closes a loop of this node alone goes to *repeats instead. */
static inline struct fate fate_beyond(struct solver *solver, size_t index, double *repeats)
{
    const struct chain_node *node = &solver->nodes[index];
    struct fate fate = {node->returns, node->escapes};
    *repeats = 0;
    if (node->never_returns)
        return (struct fate){.escapes = 1};
    struct link_span links = links_from(solver, index);
    VECTOR_EACH(link, &links) {
        if (link->to == index && !node->is_call) {
            *repeats += link->chance;
        } else {
            fate.returns += link->chance * solver->states[link->to].fate.returns;
            fate.escapes += link->chance * solver->states[link->to].fate.escapes;
        }
    }
    return fate;
}

static void update_fate(struct solver *solver, size_t index)
{
    if (index >= solver->node_count)
        return;
    struct node_state *state = &solver->states[index];
    double repeats;
    struct fate fate = fate_beyond(solver, index, &repeats);
    if (solver->nodes[index].is_call && !solver->nodes[index].never_returns)
        fate = (struct fate){fate.returns * state[1].fate.returns, fate.escapes + fate.returns * state[1].fate.escapes};
    double factor = state->survival / (1 - state->survival * repeats);
    fate = (struct fate){fate.returns * factor, fate.escapes * factor};
    if (fate.returns + fate.escapes - state->fate.returns - state->fate.escapes < LEAST_CHANGE)
        return;
    state->fate = fate;
    struct link_span entrances = links_into(solver, index);
    VECTOR_EACH(link, &entrances)
        mark_stale(solver, link->from);
    if (index && solver->nodes[index - 1].is_call)
        mark_stale(solver, index - 1);
}

static double trust_in(struct solver *solver, size_t call)
{
    double repeats;
    struct fate callee = fate_beyond(solver, call, &repeats);
    if (callee.returns <= 0 || solver->nodes[call].returns_freely)
        return 0;
    return fmax(1 - callee.escapes / (callee.returns + callee.escapes) / MOST_ESCAPES, 0);
}

static double entries_by(const struct solver *solver, const struct chain_link *link)
{
    const struct chain_node *from = &solver->nodes[link->from];
    return link->chance * (from->is_call ? (from->due + from->returned) / 2 : from->due);
}

/* Starts from the observed flow, of which all that lives through a function is no flow that arises in it. */
static void count_entries(struct solver *solver)
{
    for (size_t i = 0; i < solver->node_count; i++) {
        const struct chain_node *node = &solver->nodes[i];
        struct function_state *function = &solver->functions[node->function];
        double entries = node->is_entry ? node->arrivals : 0;
        function->entered += entries;
        struct link_span entrances = links_into(solver, i);
        VECTOR_EACH(link, &entrances)
            if (enters_function(solver, link)) {
                entries += link->chance * solver->nodes[link->from].due;
                function->entered += entries_by(solver, link);
            }
        function->arising -= entries * solver->states[i].fate.returns;
    }
}

/* What comes back at once, or from the functions that the node calls or jumps to. */
static inline double flow_back(struct solver *solver, size_t index)
{
    const struct chain_node *node = &solver->nodes[index];
    double flow = node->flow * node->returns;
    struct link_span links = links_from(solver, index);
    VECTOR_EACH(link, &links) {
        if (!enters_function(solver, link))
            continue;
        const struct function_state *callee = &solver->functions[solver->nodes[link->to].function];
        flow += node->flow * link->chance * solver->states[link->to].fate.returns;
        flow += callee->entered > 0 ? callee->announced * entries_by(solver, link) / callee->entered : 0;
    }
    return flow > 0 ? flow : 0;
}

static double returns_of(struct solver *solver, size_t call)
{
    double trust = solver->states[call].trust;
    return (trust > 0 ? trust * flow_back(solver, call) : 0) + (1 - trust) * solver->nodes[call].returned;
}

static bool differs(double a, double b)
{
    return fabs(a - b) > LEAST_FLOW_CHANGE + LEAST_CHANGE * fabs(a);
}

static void update_leaving(struct solver *solver, size_t index)
{
    const struct chain_node *node = &solver->nodes[index];
    double leaving = node->is_call ? 0 : flow_back(solver, index), *known = &solver->states[index].leaving;
    if (leaving == *known)
        return;
    solver->functions[node->function].arising += leaving - *known;
    *known = leaving;
    mark_stale(solver, solver->node_count + node->function);
}

static void update_function(struct solver *solver, size_t item)
{
    struct function_state *function = &solver->functions[item - solver->node_count];
    if (!differs(function->arising, function->announced))
        return;
    function->announced = function->arising;
    struct link_span entrances = links_into(solver, item);
    VECTOR_EACH(link, &entrances)
        mark_stale(solver, link->from + solver->nodes[link->from].is_call);
}

static void update_node(struct solver *solver, size_t index)
{
    struct chain_node *node = &solver->nodes[index];
    double entering = node->arrivals + (index && node[-1].is_call ? returns_of(solver, index - 1) : 0), repeats = 0;
    struct link_span entrances = links_into(solver, index);
    VECTOR_EACH(link, &entrances) {
        const struct chain_node *from = &solver->nodes[link->from];
        if (solver->is_alone && enters_function(solver, link))
            entering += link->chance * from->due;
        else if (from == node)
            repeats += link->chance;
        else
            entering += link->chance * from->flow;
    }
    double survival = solver->states[index].survival;
    double flow = (survival * entering + (1 - survival) * node->due) / (1 - survival * repeats);
    if (!differs(flow, node->flow))
        return;
    node->flow = flow;
    struct link_span links = links_from(solver, index);
    VECTOR_EACH(link, &links)
        if (!solver->is_alone || !enters_function(solver, link))
            mark_stale(solver, link->to);
    if (node->is_call)
        mark_stale(solver, index + 1);
}

static void update_flow(struct solver *solver, size_t item)
{
    if (item >= solver->node_count) {
        update_function(solver, item);
        return;
    }
    update_node(solver, item);
    if (solver->is_alone)
        update_leaving(solver, item);
}

/* Gauss-Seidel, over the items whose inputs have changed. Fates spread against the order of the code, flows along it.
 */
static inline __attribute__((always_inline)) void settle(struct solver *solver, void update(struct solver *, size_t),
                                                         bool backward)
{
    size_t words = (solver->item_count + WORD_BITS - 1) / WORD_BITS;
    size_t most_visits = LEAST_VISITS + VISITS_PER_LINK * solver->link_count;
    for (size_t i = 0; i < solver->item_count; i++)
        mark_stale(solver, i);
    solver->visits = 0;
    for (bool has_changed = true; has_changed && solver->visits < most_visits; solver->visits += words / 4) {
        has_changed = false;
        for (size_t step = 0; step < words; step++) {
            size_t word = backward ? words - 1 - step : step;
            for (uint64_t ahead = UINT64_MAX, bits; (bits = solver->stale[word] & ahead); solver->visits++) {
                size_t bit = (size_t)(backward ? WORD_BITS - 1 - __builtin_clzll(bits) : __builtin_ctzll(bits));
                uint64_t mask = UINT64_C(1) << bit;
                ahead = backward ? mask - 1 : ~(mask | (mask - 1));
                solver->stale[word] &= ~mask;
                if (word * WORD_BITS + bit < solver->item_count)
                    update(solver, word * WORD_BITS + bit);
                has_changed = true;
            }
        }
    }
}

static void solve_functions_alone(struct solver *solver)
{
    solver->is_alone = true;
    count_entries(solver);
    for (size_t i = 0; i < solver->node_count; i++)
        update_leaving(solver, i);
    for (size_t item = solver->node_count; item < solver->item_count; item++)
        update_function(solver, item);
    settle(solver, update_flow, false);
    solver->is_alone = false;
}

static double gain_of(const struct chain_node *node)
{
    return node->observed > 0 ? node->due / node->observed : 1;
}

void flow_chain_keep(struct flow_chain *chain)
{
    VECTOR_EACH(node, &chain->nodes) {
        node->flow = node->due;
        node->arrivals *= gain_of(node);
        if (node != chain->nodes.items)
            node[-1].returned *= gain_of(node);
    }
}

void flow_chain_solve(struct flow_chain *chain, double horizon)
{
    size_t count = chain->nodes.count, items = count + chain->function_count;
    AUTO_FREE struct node_state *states = memory_zeroed(count, sizeof *states);
    AUTO_FREE struct function_state *functions = memory_zeroed(chain->function_count, sizeof *functions);
    AUTO_FREE uint32_t *first_entrances = memory_zeroed(items + 1, sizeof *first_entrances);
    AUTO_FREE struct chain_link *entrances = memory_zeroed(2 * chain->links.count + 1, sizeof *entrances);
    AUTO_FREE uint64_t *stale = memory_zeroed(items / WORD_BITS + 1, sizeof *stale);
    struct solver solver = {.nodes = chain->nodes.items,
                            .links = chain->links.items,
                            .node_count = count,
                            .link_count = chain->links.count,
                            .item_count = items,
                            .states = states,
                            .functions = functions,
                            .first_entrances = first_entrances,
                            .entrances = entrances,
                            .stale = stale};
    sort_entrances(&solver);
    flow_chain_keep(chain);
    for (size_t i = 0; i < count; i++)
        states[i].survival = horizon / (horizon + solver.nodes[i].cost);
    settle(&solver, update_fate, true);
    for (size_t i = 0; i < count; i++)
        states[i].trust = solver.nodes[i].is_call ? trust_in(&solver, i) : 0;
    solve_functions_alone(&solver);
    settle(&solver, update_flow, false);
    for (size_t i = 0; i < count; i++)
        solver.nodes[i].returned = returns_of(&solver, i);
}

void flow_chain_deinit(struct flow_chain *chain)
{
    VECTOR_DEINIT(&chain->nodes);
    VECTOR_DEINIT(&chain->links);
}
