#include "convert/layout/layout.h"
#include "tests/support/testing.h"

static void add_nodes(struct layout_graph *graph, size_t count, uint64_t size)
{
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&graph->nodes, (struct layout_node){size, 100});
}

static void add_edge(struct layout_graph *graph, size_t from, size_t to, uint64_t count)
{
    VECTOR_PUSH(&graph->edges, (struct layout_edge){from, to, count});
}

static void assert_permutation(const size_t *order, size_t count)
{
    AUTO_FREE bool *seen = memory_zeroed(count, sizeof *seen);
    for (size_t i = 0; i < count; i++) {
        assert_true(order[i] < count && !seen[order[i]]);
        seen[order[i]] = true;
    }
}

static uint64_t below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed >> 33) % limit;
}

static void scores_as_the_paper_says(void **state)
{
    (void)state;
    CLEANUP(layout_graph_deinit) struct layout_graph graph = {0};
    add_nodes(&graph, 4, 256);
    add_edge(&graph, 0, 1, 1000);
    add_edge(&graph, 0, 3, 1000); /* 512 bytes on: half of a tenth */
    add_edge(&graph, 1, 0, 1000); /* 512 bytes back: a fifth of a tenth */
    add_edge(&graph, 3, 0, 1000); /* too far */
    assert_int_equal((int)(layout_score(&graph, (size_t[]){0, 1, 2, 3}) + 0.5), 1070);
}

static double best_score(const struct layout_graph *graph, size_t *order, size_t fixed)
{
    double best = fixed == graph->nodes.count ? layout_score(graph, order) : 0;
    for (size_t i = fixed; i < graph->nodes.count; i++) {
        size_t moved = order[i];
        order[i] = order[fixed];
        order[fixed] = moved;
        double score = best_score(graph, order, fixed + 1);
        best = MAX_OF(best, score);
        order[fixed] = order[i];
        order[i] = moved;
    }
    return best;
}

static void comes_close_to_the_best_order(void **state)
{
    (void)state;
    uint64_t seed = 1;
    double ours = 0, best = 0;
    for (int round = 0; round < 200; round++) {
        CLEANUP(layout_graph_deinit) struct layout_graph graph = {0};
        for (size_t i = 0; i < 7; i++) {
            add_nodes(&graph, 1, below(&seed, 100));
            add_edge(&graph, i, below(&seed, 7), below(&seed, 1000));
            add_edge(&graph, i, below(&seed, 7), below(&seed, 300));
        }
        AUTO_FREE size_t *order = layout_blocks(&graph);
        assert_permutation(order, 7);
        assert_int_equal(order[0], 0);
        ours += layout_score(&graph, order);
        best += best_score(&graph, order, 1);
    }
    assert_true(ours >= 0.97 * best);
}

/* An interpreter: block 0 leads to each handler, whose two blocks lie far apart. */
static void joins_the_handlers_of_a_large_switch(void **state)
{
    (void)state;
    const size_t handlers = 5000;
    CLEANUP(layout_graph_deinit) struct layout_graph graph = {0};
    add_nodes(&graph, 1 + 2 * handlers, 12);
    for (size_t i = 1; i <= handlers; i++) {
        add_edge(&graph, 0, i, i);
        add_edge(&graph, i, i + handlers, i);
        add_edge(&graph, i + handlers, 0, i);
    }
    AUTO_FREE size_t *order = layout_blocks(&graph);
    assert_permutation(order, graph.nodes.count);
    /* The hottest handlers score nearly alike in the first place, and the search is greedy. */
    assert_in_range(order[1], handlers - handlers / 100, handlers);
    for (size_t i = 1; i < graph.nodes.count; i += 2)
        assert_int_equal(order[i + 1], order[i] + handlers);
}

static void functions_follow_their_main_caller(void **state)
{
    (void)state;
    CLEANUP(layout_graph_deinit) struct layout_graph graph = {0};
    add_nodes(&graph, 4, 64);
    graph.nodes.items[2].count = 900;
    add_edge(&graph, 0, 2, 5);
    add_edge(&graph, 3, 2, 500);
    add_edge(&graph, 2, 3, 1);
    add_edge(&graph, 0, 1, 50);
    AUTO_FREE size_t *order = layout_functions(&graph);
    const size_t expected[] = {3, 2, 0, 1};
    assert_memory_equal(order, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_as_the_paper_says),
        cmocka_unit_test(comes_close_to_the_best_order),
        cmocka_unit_test(joins_the_handlers_of_a_large_switch),
        cmocka_unit_test(functions_follow_their_main_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
