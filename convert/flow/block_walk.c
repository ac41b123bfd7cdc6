#include "convert/flow/block_walk.h"

enum block_state {
    BLOCK_UNSEEN,
    BLOCK_ON_PATH,
    BLOCK_DONE,
};

struct visit {
    size_t block, next_edge;
};

/* Returns where the next finished block goes. */
static size_t *walk_from(const struct block_walk *walk, const struct flow_graph *graph, size_t root, uint8_t *states,
                         size_t *finished)
{
    AUTO_VECTOR VECTOR(struct visit) path = {0};
    states[root] = BLOCK_ON_PATH;
    VECTOR_PUSH(&path, (struct visit){root, walk->first_edges[root]});
    while (path.count) {
        struct visit *visit = VECTOR_LAST(&path);
        if (visit->next_edge == walk->first_edges[visit->block + 1]) {
            states[visit->block] = BLOCK_DONE;
            *finished++ = visit->block;
            path.count--;
            continue;
        }
        size_t edge = visit->next_edge++, to = graph->edges.items[edge].to;
        walk->closes_loop[edge] = states[to] == BLOCK_ON_PATH;
        if (states[to] == BLOCK_UNSEEN) {
            states[to] = BLOCK_ON_PATH;
            VECTOR_PUSH(&path, (struct visit){to, walk->first_edges[to]});
        }
    }
    return finished;
}

void block_walk_init(struct block_walk *walk, const struct flow_graph *graph)
{
    size_t count = graph->blocks.count;
    *walk = (struct block_walk){.first_edges = memory_zeroed(count + 1, sizeof *walk->first_edges),
                                .finished = memory_zeroed(count + 1, sizeof *walk->finished),
                                .closes_loop = memory_zeroed(graph->edges.count + 1, sizeof *walk->closes_loop)};
    VECTOR_EACH(edge, &graph->edges)
        walk->first_edges[edge->from + 1]++;
    for (size_t block = 0; block < count; block++)
        walk->first_edges[block + 1] += walk->first_edges[block];
    AUTO_FREE uint8_t *states = memory_zeroed(count + 1, sizeof *states);
    size_t *finished = walk->finished;
    for (size_t block = 0; block < count; block++)
        if (states[block] == BLOCK_UNSEEN)
            finished = walk_from(walk, graph, block, states, finished);
}

void block_walk_deinit(struct block_walk *walk)
{
    free(walk->first_edges);
    free(walk->finished);
    free(walk->closes_loop);
}
