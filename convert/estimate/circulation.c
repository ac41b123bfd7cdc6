/*
 * Maximizes the sum of samples * log(flow) - cost * flow by pushing flow around one cycle at a time, so flow is
 * conserved wherever the work stops. The cycles are those of a spanning tree of the arcs that resist change least: each
 * is then governed by its one arc outside the tree, and they hardly disturb each other.
 */
#include "convert/estimate/circulation.h"

#include <math.h>

enum {
    MOST_SWEEPS = 30,
    MOST_NEWTON_STEPS = 4,
    MOST_VISITS_PER_ARC = 300,
};

/* Gains in log-likelihood that are not worth a step, and another sweep. */
static const double LEAST_STEP_GAIN = 1e-4, LEAST_SWEEP_GAIN = 1e-2;

struct tree_node {
    size_t parent, arc; /* the arc joins it to its parent */
    size_t depth;       /* 1 for a root; 0 until it is reached */
    size_t first_link;  /* 0 for none */
};

struct link {
    size_t next, node, arc;
};

/* A breadth-first search, and the trees that it grows. */
struct forest {
    struct tree_node *nodes;
    VECTOR(struct link) links; /* numbered from 1 */
    VECTOR(size_t) order;      /* parents before children */
};

static struct forest forest_of(const struct circulation *network)
{
    return (struct forest){.nodes = memory_zeroed(network->node_count, sizeof(struct tree_node))};
}

static void forest_deinit(struct forest *forest)
{
    free(forest->nodes);
    VECTOR_DEINIT(&forest->links);
    VECTOR_DEINIT(&forest->order);
}

static void add_link(struct forest *forest, size_t from, size_t to, size_t arc)
{
    VECTOR_PUSH(&forest->links, (struct link){forest->nodes[from].first_link, to, arc});
    forest->nodes[from].first_link = forest->links.count;
}

static void reach(struct forest *forest, size_t node, size_t parent, size_t arc)
{
    forest->nodes[node].parent = parent;
    forest->nodes[node].arc = arc;
    forest->nodes[node].depth = forest->nodes[parent].depth + 1;
    VECTOR_PUSH(&forest->order, node);
}

/* A root is its own parent. */
static void grow(struct forest *forest, size_t start, size_t parent, size_t arc)
{
    size_t done = forest->order.count;
    for (reach(forest, start, parent, arc); done < forest->order.count; done++) {
        size_t node = forest->order.items[done];
        for (size_t i = forest->nodes[node].first_link; i; i = forest->links.items[i - 1].next) {
            const struct link *link = &forest->links.items[i - 1];
            if (!forest->nodes[link->node].depth)
                reach(forest, link->node, node, link->arc);
        }
    }
}

/* Finds a path from node 0 to every node that has an arc or, backward, from each of them to node 0. */
static struct forest find_paths(struct circulation *network, bool backward)
{
    struct forest forest = forest_of(network);
    for (size_t i = 0; i < network->arcs.count; i++) {
        const struct arc *arc = &network->arcs.items[i];
        add_link(&forest, backward ? arc->to : arc->from, backward ? arc->from : arc->to, i);
    }
    grow(&forest, 0, 0, 0);
    for (size_t node = 1; node < network->node_count; node++) {
        if (forest.nodes[node].depth || !forest.nodes[node].first_link)
            continue;
        VECTOR_PUSH(&network->arcs, (struct arc){.from = backward ? node : 0, .to = backward ? 0 : node});
        grow(&forest, node, 0, network->arcs.count - 1);
    }
    return forest;
}

/* Carries one unit for each arc along the path to its start or, backward, from its end. */
static void feed_arcs(struct circulation *network, const struct forest *paths, bool backward)
{
    AUTO_FREE double *needs = memory_zeroed(network->node_count, sizeof *needs);
    VECTOR_EACH(arc, &network->arcs)
        needs[backward ? arc->to : arc->from]++;
    for (size_t i = paths->order.count; i-- > 1;) {
        size_t node = paths->order.items[i];
        network->arcs.items[paths->nodes[node].arc].flow += needs[node];
        needs[paths->nodes[node].parent] += needs[node];
    }
}

void circulation_start(struct circulation *network)
{
    CLEANUP(forest_deinit) struct forest inward = find_paths(network, false);
    CLEANUP(forest_deinit) struct forest outward = find_paths(network, true);
    VECTOR_EACH(arc, &network->arcs)
        arc->flow = 1;
    feed_arcs(network, &inward, false);
    feed_arcs(network, &outward, true);
}

/* The best step along the flows themselves, which would take many steps along cycles. */
static void rescale(struct circulation *network)
{
    double samples = 0, expected = 0;
    VECTOR_EACH(arc, &network->arcs) {
        samples += arc->samples;
        expected += arc->cost * arc->flow;
    }
    VECTOR_EACH(arc, &network->arcs)
        arc->flow *= samples / expected;
}

struct ranked_arc {
    double stiffness;
    size_t arc;
};

static int compare_stiffness(const void *left, const void *right)
{
    const struct ranked_arc *a = left, *b = right;
    return a->stiffness < b->stiffness ? -1 : a->stiffness > b->stiffness ? 1 : compare_u64(a->arc, b->arc);
}

static size_t leader_of(size_t *leaders, size_t node)
{
    while (leaders[node] != node)
        node = leaders[node] = leaders[leaders[node]];
    return node;
}

/* Kruskal's algorithm. The arcs that it leaves out go to `chords`. */
static struct forest find_softest_tree(const struct circulation *network, u64_vector *chords)
{
    AUTO_FREE struct ranked_arc *ranked = memory_zeroed(network->arcs.count, sizeof *ranked);
    AUTO_FREE size_t *leaders = memory_zeroed(network->node_count, sizeof *leaders);
    for (size_t i = 0; i < network->arcs.count; i++) {
        const struct arc *arc = &network->arcs.items[i];
        ranked[i] = (struct ranked_arc){arc->samples / (arc->flow * arc->flow), i};
    }
    vector_sort(ranked, network->arcs.count, sizeof *ranked, compare_stiffness);
    for (size_t node = 0; node < network->node_count; node++)
        leaders[node] = node;
    struct forest tree = forest_of(network);
    for (size_t i = 0; i < network->arcs.count; i++) {
        const struct arc *arc = &network->arcs.items[ranked[i].arc];
        size_t from = leader_of(leaders, arc->from), to = leader_of(leaders, arc->to);
        if (from == to) {
            VECTOR_PUSH(chords, ranked[i].arc);
            continue;
        }
        leaders[from] = to;
        add_link(&tree, arc->from, arc->to, ranked[i].arc);
        add_link(&tree, arc->to, arc->from, ranked[i].arc);
    }
    grow(&tree, 0, 0, 0);
    return tree;
}

struct cycle_step {
    struct arc *arc;
    double sign; /* -1 where the cycle goes against the arc */
};

/* Returns its length. */
static size_t trace_cycle(const struct circulation *network, const struct forest *tree, struct arc *chord,
                          struct cycle_step *cycle)
{
    size_t length = 0;
    cycle[length++] = (struct cycle_step){chord, 1};
    for (size_t ahead = chord->to, behind = chord->from; ahead != behind;) {
        bool is_ahead = tree->nodes[ahead].depth >= tree->nodes[behind].depth;
        size_t *node = is_ahead ? &ahead : &behind;
        struct arc *arc = &network->arcs.items[tree->nodes[*node].arc];
        cycle[length++] = (struct cycle_step){arc, (arc->from == *node) == is_ahead ? 1 : -1};
        *node = tree->nodes[*node].parent;
    }
    return length;
}

/* One step of Newton's method. Returns the gain that it expects. */
static double push_around(const struct cycle_step *cycle, size_t length)
{
    double slope = 0, curvature = 0, least_along = INFINITY, least_against = INFINITY;
    for (const struct cycle_step *step = cycle; step < cycle + length; step++) {
        double flow = step->arc->flow, inverse = 1 / flow, density = step->arc->samples * inverse;
        slope += step->sign * (density - step->arc->cost);
        curvature += density * inverse;
        if (step->sign > 0)
            least_along = MIN_OF(least_along, flow);
        else
            least_against = MIN_OF(least_against, flow);
    }
    /* Damped so that no flow reaches 0. That is exact for an arc that shrinks against a fixed cost. */
    double amount = slope / curvature;
    amount /= 1 + fabs(amount) / (amount < 0 ? least_along : least_against);
    for (const struct cycle_step *step = cycle; step < cycle + length; step++)
        step->arc->flow = MAX_OF(step->arc->flow + step->sign * amount, step->arc->flow * 1e-12);
    return slope * amount;
}

void circulation_improve(struct circulation *network)
{
    AUTO_FREE struct cycle_step *cycle = memory_zeroed(network->node_count, sizeof *cycle);
    size_t visits = 0, most_visits = network->arcs.count * MOST_VISITS_PER_ARC;
    double sweep_gain = INFINITY;
    for (int sweep = 0; sweep < MOST_SWEEPS && sweep_gain > LEAST_SWEEP_GAIN && visits < most_visits; sweep++) {
        rescale(network);
        CLEANUP(u64_vector_deinit) u64_vector chords = {0};
        CLEANUP(forest_deinit) struct forest tree = find_softest_tree(network, &chords);
        sweep_gain = 0;
        for (size_t i = 0; i < chords.count && visits < most_visits; i++) {
            size_t length = trace_cycle(network, &tree, &network->arcs.items[chords.items[i]], cycle);
            double gain = INFINITY;
            for (int step = 0; step < MOST_NEWTON_STEPS && gain > LEAST_STEP_GAIN; step++) {
                gain = push_around(cycle, length);
                sweep_gain += gain;
                visits += length;
            }
        }
    }
}

void circulation_deinit(struct circulation *network)
{
    VECTOR_DEINIT(&network->arcs);
}
