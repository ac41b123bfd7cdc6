#include "convert/flow/rotated_loops.h"

static void add_exits(const struct flow_graph *graph, const struct block_walk *walk, const struct flow_edge *back,
                      loop_tests *tests)
{
    size_t branch = graph->blocks.items[back->from].end - 1;
    if (flow_graph_last_of(graph, back->from)->kind != INSTRUCTION_CONDITIONAL)
        return;
    for (size_t i = walk->first_edges[back->from]; i < walk->first_edges[back->from + 1]; i++) {
        const struct flow_edge *other = &graph->edges.items[i];
        if (other != back && other->count)
            VECTOR_PUSH(tests, (struct loop_test){branch, back->to, graph->instructions.items[branch].executions,
                                                  other->count});
    }
}

void rotated_loops_find(const struct flow_graph *graph, const struct block_walk *walk, loop_tests *tests)
{
    AUTO_FREE size_t *back_edges = memory_zeroed(graph->blocks.count + 1, sizeof *back_edges); /* to each block */
    for (size_t i = 0; i < graph->edges.count; i++) {
        if (walk->closes_loop[i]) {
            back_edges[graph->edges.items[i].to]++;
            add_exits(graph, walk, &graph->edges.items[i], tests);
        }
    }
    /* The header also counts the rounds that left early, unless it heads an inner loop too. */
    VECTOR_EACH(test, tests)
        if (back_edges[test->header] == 1)
            test->rounds =
                MAX_OF(test->rounds, graph->instructions.items[graph->blocks.items[test->header].first].executions);
}
