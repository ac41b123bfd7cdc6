#include "convert/estimate/chain_loops.h"

#include <math.h>

enum {
    /* A threaded interpreter has hundreds of loops, each as large as itself. */
    VISITS_PER_NODE = 32
};

/* A way from one node to another in the same function. */
struct way {
    size_t from, to;
    double *chance; /* NULL for the return from a call */
};

struct loop_node {
    size_t first_way, first_entrance; /* the next node's are the ends */
    size_t reached, finished;         /* by a depth-first search, from 1 */
    size_t loop;                      /* the header + 1 of the last loop that was found to hold it */
    double trips;                     /* of a header: its runs for each entry; else 0 */
    double share;                     /* its runs for one of the current loop's header */
};

struct finder {
    struct flow_chain *chain;
    struct loop_node *nodes;
    VECTOR(struct way) ways;
    struct way *entrances; /* the same, sorted by `to` */
    u64_vector order;      /* as they were finished */
    u64_vector body;       /* of the current loop, as positions in `order` */
    size_t visits;
};

static double chance_of(const struct way *way)
{
    return way->chance ? *way->chance : 1;
}

static void find_ways(struct finder *finder)
{
    const struct chain_node *nodes = finder->chain->nodes.items;
    size_t count = finder->chain->nodes.count;
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].is_call && !nodes[i].never_returns && nodes[i].observed + nodes[i].returned > 0)
            VECTOR_PUSH(&finder->ways, (struct way){i, i + 1, NULL});
        for (size_t k = nodes[i].first_link; !nodes[i].is_call && k < nodes[i].end_link; k++) {
            struct chain_link *link = &finder->chain->links.items[k];
            if (nodes[link->to].function == nodes[i].function)
                VECTOR_PUSH(&finder->ways, (struct way){i, link->to, &link->chance});
        }
        finder->nodes[i + 1].first_way = finder->ways.count;
    }
    VECTOR_EACH(way, &finder->ways)
        finder->nodes[way->to].first_entrance++;
    for (size_t i = 0; i < count; i++)
        finder->nodes[i + 1].first_entrance += finder->nodes[i].first_entrance;
    finder->entrances = memory_resize(NULL, finder->ways.count, sizeof *finder->entrances);
    for (size_t i = finder->ways.count; i--;)
        finder->entrances[--finder->nodes[finder->ways.items[i].to].first_entrance] = finder->ways.items[i];
}

struct search_step {
    size_t node, way;
};

static void search_from(struct finder *finder, size_t root, size_t *reached)
{
    struct loop_node *nodes = finder->nodes;
    AUTO_VECTOR VECTOR(struct search_step) path = {0};
    nodes[root].reached = ++*reached;
    VECTOR_PUSH(&path, (struct search_step){root, nodes[root].first_way});
    while (path.count) {
        struct search_step *step = VECTOR_LAST(&path);
        if (step->way == nodes[step->node + 1].first_way) {
            VECTOR_PUSH(&finder->order, step->node);
            nodes[step->node].finished = finder->order.count;
            path.count--;
            continue;
        }
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a node's ways are among them. */
        size_t next = finder->ways.items[step->way++].to;
        if (!nodes[next].reached) {
            nodes[next].reached = ++*reached;
            VECTOR_PUSH(&path, (struct search_step){next, nodes[next].first_way});
        }
    }
}

static bool descends_from(const struct loop_node *node, const struct loop_node *ancestor)
{
    return node->reached >= ancestor->reached && node->finished <= ancestor->finished;
}

static void add_predecessors(struct finder *finder, size_t node, size_t header)
{
    struct loop_node *nodes = finder->nodes;
    for (size_t i = nodes[node].first_entrance; i < nodes[node + 1].first_entrance; i++, finder->visits++) {
        struct loop_node *from = &nodes[finder->entrances[i].from];
        if (from->loop != header + 1 && descends_from(from, &nodes[header])) {
            from->loop = header + 1;
            VECTOR_PUSH(&finder->body, from->finished - 1);
        }
    }
}

/* Leaves it empty if the node heads no loop. The header comes last. */
static void find_body(struct finder *finder, size_t header)
{
    finder->body.count = 0;
    add_predecessors(finder, header, header);
    for (size_t i = 0; i < finder->body.count; i++)
        add_predecessors(finder, finder->order.items[finder->body.items[i]], header);
    u64_vector_sort_unique(&finder->body);
}

struct loop_facts {
    double entries, repeats, exits; /* as observed */
    double repeat_chance, cost;     /* of one trip */
    bool has_calls, has_side_entries;
};

static void measure_entrances(const struct finder *finder, size_t node, size_t header, struct loop_facts *facts)
{
    const struct loop_node *nodes = finder->nodes;
    for (size_t i = nodes[node].first_entrance; i < nodes[node + 1].first_entrance; i++) {
        const struct way *way = &finder->entrances[i];
        const struct chain_node *from = &finder->chain->nodes.items[way->from];
        double flow = from->is_call ? from->returned : from->observed * chance_of(way);
        bool is_inside = nodes[way->from].loop == header + 1;
        if (node == header)
            *(is_inside ? &facts->repeats : &facts->entries) += flow;
        else
            facts->has_side_entries |= !is_inside && flow > 0;
    }
}

/* Inner loops must have their trips. */
static struct loop_facts measure_loop(struct finder *finder, size_t header)
{
    struct loop_node *nodes = finder->nodes;
    struct loop_facts facts = {0};
    VECTOR_EACH(position, &finder->body)
        nodes[finder->order.items[*position]].share = 0;
    nodes[header].share = 1;
    for (size_t k = finder->body.count; k--;) {
        size_t index = finder->order.items[finder->body.items[k]];
        const struct chain_node *node = &finder->chain->nodes.items[index];
        double share = nodes[index].share * fmax(nodes[index].trips, 1), staying = 0;
        measure_entrances(finder, index, header, &facts);
        for (size_t i = nodes[index].first_way; i < nodes[index + 1].first_way; i++) {
            const struct way *way = &finder->ways.items[i];
            if (nodes[way->to].loop != header + 1)
                continue;
            staying += chance_of(way);
            if (way->to == header)
                facts.repeat_chance += share * chance_of(way);
            else if (nodes[way->to].finished < nodes[index].finished)
                nodes[way->to].share += share * chance_of(way);
        }
        facts.exits += node->observed * fmax(1 - staying, 0);
        facts.cost += share * node->cost;
        facts.has_calls |= node->is_call && node->observed > 0;
    }
    return facts;
}

static double median(double a, double b, double c)
{
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

/*
 * In a short loop without calls, traces join at an even rate, so its trips are in as many as the mean of its two ends.
 * A call may change their number at once. Of the three ways to count then, each fails where the other two agree.
 */
static double repeats_per_entry(const struct loop_facts *facts, double by_chances, double trace_cost)
{
    double runs = facts->entries + facts->repeats;
    if (!facts->has_calls && (by_chances + 1) * facts->cost < trace_cost / 2)
        return 2 * facts->repeats / (facts->entries + facts->exits);
    double by_entries = facts->entries > 0 ? facts->repeat_chance * runs / facts->entries : (double)INFINITY;
    return median(by_chances, facts->repeats / facts->exits, by_entries);
}

static void multiply_exit_odds(struct finder *finder, size_t index, size_t header, double factor)
{
    struct chain_node *node = &finder->chain->nodes.items[index];
    struct chain_link *links = finder->chain->links.items;
    double staying = 0;
    for (size_t i = node->first_link; i < node->end_link; i++)
        staying += finder->nodes[links[i].to].loop == header + 1 ? links[i].chance : 0;
    if (node->is_call || staying <= 0)
        return;
    double total = staying + (1 - staying) * factor;
    for (size_t i = node->first_link; i < node->end_link; i++)
        links[i].chance *= (finder->nodes[links[i].to].loop == header + 1 ? 1 : factor) / total;
    node->returns *= factor / total;
    node->escapes *= factor / total;
}

static void correct_loop(struct finder *finder, size_t header, double trace_cost)
{
    struct loop_facts facts = measure_loop(finder, header);
    const struct chain_node *nodes = finder->chain->nodes.items;
    /* Calls are not among the ways, so what the repeats leave of an entry's runs is theirs. */
    if (nodes[header].is_entry)
        facts.entries = fmax(nodes[header].observed - facts.repeats, 0);
    if (facts.exits >= 0.5 && facts.repeats > 0 && facts.repeat_chance > 0 && facts.repeat_chance < 1 &&
        !facts.has_side_entries) {
        double by_chances = facts.repeat_chance / (1 - facts.repeat_chance);
        double factor = by_chances / repeats_per_entry(&facts, by_chances, trace_cost);
        VECTOR_EACH(position, &finder->body)
            multiply_exit_odds(finder, finder->order.items[*position], header, factor);
        facts = measure_loop(finder, header);
    }
    finder->nodes[header].trips = 1 / fmax(1 - facts.repeat_chance, 1e-9);
}

void chain_loops_correct(struct flow_chain *chain, double trace_cost)
{
    size_t count = chain->nodes.count, reached = 0;
    AUTO_FREE struct loop_node *nodes = memory_zeroed(count + 1, sizeof *nodes);
    struct finder finder = {.chain = chain, .nodes = nodes};
    find_ways(&finder);
    for (int entries = 1; entries >= 0; entries--)
        for (size_t i = 0; i < count; i++)
            if (!nodes[i].reached && chain->nodes.items[i].is_entry == entries)
                search_from(&finder, i, &reached);
    /* Inner loops are finished first. */
    for (size_t i = 0; i < finder.order.count && finder.visits < VISITS_PER_NODE * count; i++) {
        find_body(&finder, finder.order.items[i]);
        if (finder.body.count)
            correct_loop(&finder, finder.order.items[i], trace_cost);
    }
    VECTOR_DEINIT(&finder.ways);
    free(finder.entrances);
    u64_vector_deinit(&finder.order);
    u64_vector_deinit(&finder.body);
}
