/*
 * Whether two runs take the same paths through a build that both ran. A deep branch stack says far more than the one
 * address of its tick, but its branches are far from independent. So the noise is not modelled: it is measured, by
 * dealing whole stacks to the two sides at random.
 */
#include "views/diff/comparison.h"

#include <math.h>

enum {
    LEAST_STACKS = 5,
    MOST_STACKS = 400, /* of a side. The work grows with the square, and beyond this the other tests see enough. */
    DEALS = 999,
    DEALS_FOR_SHIFT = 32,
    MOST_DEALS_AS_FAR = 4, /* so chance passes once in 200 times */
};

/* The distance of two runs in which every share has drifted by a seventh. */
static const double DRIFT = 0.02;
/* Some paths, such as an allocator's, are settled by luck for a whole run: they differ surely, but are a small part. */
static const double NOTABLE_SHIFT = 0.10;

struct edge {
    uint64_t from, to;
    double pooled; /* the sum of its shares in all stacks */
    double share;  /* in the stack at hand */
};

struct edge_share {
    size_t edge;
    double share;
};

struct stack_sample {
    MAP(struct edge) edges;
    VECTOR(struct edge_share) shares; /* each stack's together */
    size_t starts[SIDE_COUNT * MOST_STACKS + 1], count;
    double *likeness; /* of each pair of stacks; 0 for a stack and itself */
    double row_sums[SIDE_COUNT * MOST_STACKS], total;
};

/* A number for the build that is the same on both sides, or 0 if only one side ran it. */
static uint64_t shared_build(const struct module *module, const struct counts *const *counts)
{
    uint64_t number = 0;
    for (enum side side = SIDE_A; side < SIDE_COUNT && module->kind == MODULE_FILE; side++) {
        number = 0;
        for (size_t i = 0; i < counts[side]->modules.count && !number; i++) {
            const struct module *other = counts[side]->modules.items[i];
            bool is_same = module->build_id.size ? build_id_matches(&module->build_id, &other->build_id)
                                                 : inode_matches(module->inode, other->inode);
            number = is_same ? i + 1 : 0;
        }
        if (!number)
            break;
    }
    return number;
}

/* Each stack weighs the same, however deep it is. */
static void add_stack(struct stack_sample *sample, uint64_t build, const struct path *path)
{
    size_t first = sample->shares.count;
    VECTOR_EACH(branch, &path->branches) {
        struct edge *edge = MAP_PUT(&sample->edges, hash_pair(build, branch->from), branch->to);
        if (edge->share == 0)
            VECTOR_PUSH(&sample->shares, (struct edge_share){.edge = (size_t)(edge - sample->edges.items)});
        edge->share += 1 / (double)path->branches.count;
    }
    for (size_t i = first; i < sample->shares.count; i++) {
        struct edge *edge = &sample->edges.items[sample->shares.items[i].edge];
        sample->shares.items[i].share = edge->share;
        edge->pooled += edge->share;
        edge->share = 0;
    }
    sample->starts[++sample->count] = sample->shares.count;
}

/*
 * Adds one stack in every `step`, or none if that is 0, and returns how many there are. A stack that crosses modules
 * has a path in each, and counts once: where it ends.
 */
static uint64_t add_stacks(struct stack_sample *sample, const struct counts *const *counts, enum side side,
                           uint64_t step)
{
    CLEANUP(path_deinit) struct path path = {0};
    uint64_t seen = 0, next = step;
    VECTOR_EACH(tally, &counts[side]->tallies) {
        const struct path_set *paths = &(*tally)->paths;
        uint64_t build = paths->counts.count ? shared_build((*tally)->module, counts) : 0;
        for (size_t number = 0; build && number < paths->counts.count; number++) {
            path_set_read(paths, number, &path);
            if (!path.branches.count || path.branches.items[0].to == PLACE_OUTSIDE)
                continue;
            for (seen += paths->counts.items[number]; step && next <= seen; next += step)
                add_stack(sample, build, &path);
        }
    }
    return seen;
}

/* Sharing a rare branch says more than sharing a common one, as in a chi-squared test. */
static void find_likenesses(struct stack_sample *sample)
{
    size_t count = sample->count;
    sample->likeness = memory_zeroed(count * count, sizeof *sample->likeness);
    AUTO_FREE double *weighted = memory_zeroed(sample->edges.count, sizeof *weighted);
    const struct edge_share *shares = sample->shares.items;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = sample->starts[i]; at < sample->starts[i + 1]; at++)
            weighted[shares[at].edge] = shares[at].share * (double)count / sample->edges.items[shares[at].edge].pooled;
        for (size_t j = 0; j < i; j++) {
            double sum = 0;
            for (size_t at = sample->starts[j]; at < sample->starts[j + 1]; at++)
                sum += shares[at].share * weighted[shares[at].edge];
            sample->likeness[i * count + j] = sample->likeness[j * count + i] = sum;
            sample->row_sums[i] += sum;
            sample->row_sums[j] += sum;
            sample->total += 2 * sum;
        }
        for (size_t at = sample->starts[i]; at < sample->starts[i + 1]; at++)
            weighted[shares[at].edge] = 0;
    }
}

/* Between the chosen stacks and the rest: the sum over branches of (a - b)^2 / pooled, less what sampling adds to it.
 */
static double distance_of(const struct stack_sample *sample, const size_t *chosen, size_t count)
{
    double within = 0, rows = 0, a = (double)count, b = (double)(sample->count - count);
    for (size_t i = 0; i < count; i++) {
        rows += sample->row_sums[chosen[i]];
        for (size_t j = 0; j < i; j++)
            within += 2 * sample->likeness[chosen[i] * sample->count + chosen[j]];
    }
    double across = rows - within, rest = sample->total - within - 2 * across;
    return within / (a * (a - 1)) + rest / (b * (b - 1)) - 2 * across / (a * b);
}

/* The share of the branches that the chosen stacks and the rest do not have in the same place. */
static double shift_of(const struct stack_sample *sample, const size_t *chosen, size_t count)
{
    AUTO_FREE double *sums = memory_zeroed(sample->edges.count, sizeof *sums);
    for (size_t i = 0; i < count; i++)
        for (size_t at = sample->starts[chosen[i]]; at < sample->starts[chosen[i] + 1]; at++)
            sums[sample->shares.items[at].edge] += sample->shares.items[at].share;
    double shift = 0, rest = (double)(sample->count - count);
    for (size_t i = 0; i < sample->edges.count; i++)
        shift += fabs(sums[i] / (double)count - (sample->edges.items[i].pooled - sums[i]) / rest) / 2;
    return shift;
}

/* The difference must be both sure and large. */
static bool sides_differ(const struct stack_sample *sample, size_t in_a)
{
    size_t order[SIDE_COUNT * MOST_STACKS] = {0}, as_far = 0;
    for (size_t i = 0; i < sample->count; i++)
        order[i] = i;
    double distance = distance_of(sample, order, in_a) - DRIFT, shift = shift_of(sample, order, in_a);
    uint64_t lot = 1; /* a fixed seed, so that two inputs always get one verdict */
    for (size_t deal = 0; deal < DEALS; deal++) {
        for (size_t i = 0; i < in_a; i++) {
            lot = lot * 6364136223846793005u + 1442695040888963407u;
            size_t other = i + (size_t)((lot >> 32) * (sample->count - i) >> 32), held = order[i];
            order[i] = order[other];
            order[other] = held;
        }
        as_far += distance_of(sample, order, in_a) >= distance;
        if (deal < DEALS_FOR_SHIFT)
            shift -= shift_of(sample, order, in_a) / (double)DEALS_FOR_SHIFT;
        if (as_far > MOST_DEALS_AS_FAR || shift < NOTABLE_SHIFT)
            return false;
    }
    return true;
}

void comparison_test_paths(struct comparison *comparison, const struct counts *a, const struct counts *b)
{
    const struct counts *counts[SIDE_COUNT] = {a, b};
    struct stack_sample sample = {0};
    size_t in_a = 0;
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
        in_a = sample.count;
        add_stacks(&sample, counts, side, (add_stacks(&sample, counts, side, 0) + MOST_STACKS - 1) / MOST_STACKS);
    }
    if (MIN_OF(in_a, sample.count - in_a) >= LEAST_STACKS) {
        find_likenesses(&sample);
        comparison->paths_differ = sides_differ(&sample, in_a);
    }
    MAP_DEINIT(&sample.edges);
    VECTOR_DEINIT(&sample.shares);
    free(sample.likeness);
}
