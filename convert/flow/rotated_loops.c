#include "convert/flow/rotated_loops.h"

enum block_state {
    BLOCK_UNSEEN,
    BLOCK_ON_PATH,
    BLOCK_DONE,
};

struct visit {
    size_t block, next_edge;
};

struct search {
    const struct flow_graph *graph;
    size_t *first_edges; /* for each block, and one beyond */
    size_t *back_edges;  /* to each block */
    uint8_t *states;
    loop_tests *tests;
};

static void note_back_edge(const struct search *search, const struct flow_edge *back)
{
    const struct flow_graph *graph = search->graph;
    size_t branch = graph->blocks.items[back->from].end - 1;
    search->back_edges[back->to]++;
    if (flow_graph_last_of(graph, back->from)->kind != INSTRUCTION_CONDITIONAL)
        return;
    for (size_t i = search->first_edges[back->from]; i < search->first_edges[back->from + 1]; i++) {
        const struct flow_edge *other = &graph->edges.items[i];
        if (other != back && other->count)
            VECTOR_PUSH(search->tests, (struct loop_test){branch, back->to,
                                                          graph->instructions.items[branch].executions, other->count});
    }
}

/* Blocks lie in any order, so a loop is told by an edge to a block on the path that led here. */
static void search_from(const struct search *search, size_t root)
{
    AUTO_VECTOR VECTOR(struct visit) path = {0};
    search->states[root] = BLOCK_ON_PATH;
    VECTOR_PUSH(&path, (struct visit){root, search->first_edges[root]});
    while (path.count) {
        struct visit *visit = VECTOR_LAST(&path);
        if (visit->next_edge == search->first_edges[visit->block + 1]) {
            search->states[visit->block] = BLOCK_DONE;
            path.count--;
            continue;
        }
        const struct flow_edge *edge = &search->graph->edges.items[visit->next_edge++];
        if (search->states[edge->to] == BLOCK_ON_PATH) {
            note_back_edge(search, edge);
        } else if (search->states[edge->to] == BLOCK_UNSEEN) {
            search->states[edge->to] = BLOCK_ON_PATH;
            VECTOR_PUSH(&path, (struct visit){edge->to, search->first_edges[edge->to]});
        }
    }
}

void rotated_loops_find(const struct flow_graph *graph, loop_tests *tests)
{
    size_t count = graph->blocks.count;
    AUTO_FREE size_t *first_edges = memory_zeroed(count + 1, sizeof *first_edges);
    AUTO_FREE size_t *back_edges = memory_zeroed(count + 1, sizeof *back_edges);
    AUTO_FREE uint8_t *states = memory_zeroed(count + 1, sizeof *states);
    VECTOR_EACH(edge, &graph->edges)
        first_edges[edge->from + 1]++;
    for (size_t block = 0; block < count; block++)
        first_edges[block + 1] += first_edges[block];
    struct search search = {graph, first_edges, back_edges, states, tests};
    for (size_t block = 0; block < count; block++)
        if (states[block] == BLOCK_UNSEEN)
            search_from(&search, block);
    /* The header also counts the rounds that left early, unless it heads an inner loop too. */
    VECTOR_EACH(test, tests)
        if (back_edges[test->header] == 1)
            test->rounds =
                MAX_OF(test->rounds, graph->instructions.items[graph->blocks.items[test->header].first].executions);
}
