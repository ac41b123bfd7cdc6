#include "convert/estimate/circulation.h"
#include "convert/estimate/count_repair.h"
#include "tests/support/testing.h"

#include <math.h>

static void assert_near(double value, double expected, double share)
{
    if (!(fabs(value - expected) <= share * expected))
        fail_msg("%g is not within %g of %g", value, share * expected, expected);
}

static void assert_conserved(const struct circulation *network)
{
    AUTO_FREE double *in = memory_zeroed(network->node_count, sizeof *in);
    AUTO_FREE double *out = memory_zeroed(network->node_count, sizeof *out);
    VECTOR_EACH(arc, &network->arcs) {
        assert_true(arc->flow > 0);
        in[arc->to] += arc->flow;
        out[arc->from] += arc->flow;
    }
    for (size_t node = 0; node < network->node_count; node++)
        assert_near(in[node], out[node], 1e-6);
}

static void arcs_in_a_row_pool_their_samples(void **state)
{
    (void)state;
    CLEANUP(circulation_deinit) struct circulation network = {.node_count = 2};
    VECTOR_PUSH(&network.arcs, (struct arc){.from = 0, .to = 1, .samples = 90, .cost = 1});
    VECTOR_PUSH(&network.arcs, (struct arc){.from = 1, .to = 0, .samples = 10, .cost = 3});
    VECTOR_PUSH(&network.arcs, (struct arc){.from = 1, .to = 1, .samples = 5000, .cost = 2});
    circulation_start(&network);
    circulation_improve(&network);
    assert_conserved(&network);
    assert_near(network.arcs.items[0].flow, 25, 0.01);
    assert_near(network.arcs.items[2].flow, 2500, 0.01);
}

/* Samples that are exactly those expected of a conserved flow make that flow the most likely. */
static void finds_a_planted_flow_in_any_network(void **state)
{
    (void)state;
    for (uint64_t trial = 1; trial <= 100; trial++) {
        uint64_t seed = trial;
        CLEANUP(circulation_deinit) struct circulation network = {.node_count = 2 + random_next(&seed) % 40};
        for (int cycle = 0; cycle < 12; cycle++) {
            double flow = (double)(100U << random_next(&seed) % 10);
            size_t first = random_next(&seed) % network.node_count, node = first;
            for (uint64_t left = 1 + random_next(&seed) % 6; left-- > 0; node = VECTOR_LAST(&network.arcs)->to) {
                double cost = (double)(1 + random_next(&seed) % 9);
                size_t to = left ? random_next(&seed) % network.node_count : first;
                VECTOR_PUSH(&network.arcs, (struct arc){.from = node, .to = to, .samples = flow * cost, .cost = cost});
            }
        }
        size_t planted = network.arcs.count;
        circulation_start(&network);
        assert_conserved(&network);
        for (size_t i = planted; i < network.arcs.count; i++) {
            network.arcs.items[i].samples = 0.01;
            network.arcs.items[i].cost = 1;
        }
        circulation_improve(&network);
        assert_conserved(&network);
        for (size_t i = 0; i < planted; i++) {
            const struct arc *arc = &network.arcs.items[i];
            assert_near(arc->flow, arc->samples / arc->cost, 0.02);
        }
    }
}

/* An instruction's address is its number. */
static void add(struct flow_graph *graph, size_t count, enum instruction_kind kind, uint64_t target, uint64_t samples)
{
    for (size_t i = 0; i < count; i++) {
        struct instruction decoded = {.address = graph->instructions.count, .target = target, .size = 1, .kind = kind};
        VECTOR_PUSH(&graph->instructions, (struct flow_instruction){.decoded = decoded, .samples = samples});
    }
}

static void repair(struct flow_graph *graph)
{
    flow_graph_find_blocks(graph);
    struct binary *binary; /* any will do that has no code at these addresses */
    assert_ok(binary_open("/proc/self/exe", &(struct binary_options){0}, &binary));
    struct hot_code hot = {.binary = binary, .graphs = {graph, 1, 1}};
    count_repair(&hot, 1, 1);
    binary_destroy(binary);
}

static double runs(const struct flow_graph *graph, size_t instruction)
{
    return (double)graph->instructions.items[instruction].executions;
}

/* The head is at 0, the side that a branch skips at 10, and the tail at 20. */
static struct flow_graph triangle(uint64_t head, uint64_t side, uint64_t tail)
{
    struct flow_graph graph = {0};
    add(&graph, 9, INSTRUCTION_PLAIN, 0, head);
    add(&graph, 1, INSTRUCTION_CONDITIONAL, 20, head);
    add(&graph, 10, INSTRUCTION_PLAIN, 0, side);
    add(&graph, 9, INSTRUCTION_PLAIN, 0, tail);
    add(&graph, 1, INSTRUCTION_RETURN, 0, tail);
    return graph;
}

static void blocks_that_run_together_get_one_count(void **state)
{
    (void)state;
    CLEANUP(flow_graph_deinit) struct flow_graph graph = triangle(150, 25, 50);
    repair(&graph);
    assert_near(runs(&graph, 20), runs(&graph, 0), 0.001);
    assert_near(runs(&graph, 10), runs(&graph, 0) / 4, 0.15);
}

static void a_stall_does_not_make_its_block_hot(void **state)
{
    (void)state;
    CLEANUP(flow_graph_deinit) struct flow_graph graph = triangle(100, 10, 100);
    graph.instructions.items[15].samples = 2000;
    repair(&graph);
    assert_true(runs(&graph, 10) > 0 && runs(&graph, 10) < runs(&graph, 0) / 2);
}

static void a_divide_explains_the_samples_after_it(void **state)
{
    (void)state;
    CLEANUP(flow_graph_deinit) struct flow_graph graph = triangle(70, 400, 70);
    graph.instructions.items[10].samples = 17;
    for (size_t i = 10; i < 19; i++)
        graph.instructions.items[i].decoded.work = WORK_DIVIDE;
    repair(&graph);
    assert_near(runs(&graph, 10), runs(&graph, 0) / 2, 0.15);
}

static void an_unseen_block_is_cold_unless_flow_needs_it(void **state)
{
    (void)state;
    CLEANUP(flow_graph_deinit) struct flow_graph skipped = triangle(100, 0, 100);
    repair(&skipped);
    assert_int_equal(skipped.instructions.items[10].executions, 0);
    CLEANUP(flow_graph_deinit) struct flow_graph sparse = triangle(0, 0, 0);
    sparse.instructions.items[15].samples = 1;
    repair(&sparse);
    assert_true(runs(&sparse, 0) > 0 && runs(&sparse, 10) > 0 && runs(&sparse, 20) > 0);
}

static void the_cases_of_a_switch_add_up_and_padding_gets_nothing(void **state)
{
    (void)state;
    CLEANUP(flow_graph_deinit) struct flow_graph graph = {0};
    add(&graph, 1, INSTRUCTION_INDIRECT_JUMP, 0, 20);
    add(&graph, 9, INSTRUCTION_PLAIN, 0, 300);
    add(&graph, 1, INSTRUCTION_JUMP, 0, 300);
    add(&graph, 2, INSTRUCTION_PADDING, 0, 0);
    add(&graph, 9, INSTRUCTION_PLAIN, 0, 100);
    add(&graph, 1, INSTRUCTION_RETURN, 0, 100);
    repair(&graph);
    assert_near(runs(&graph, 1) + runs(&graph, 13), runs(&graph, 0), 0.05);
    assert_near(runs(&graph, 1), 3 * runs(&graph, 13), 0.15);
    assert_int_equal(graph.instructions.items[11].executions, 0);
}

static void endless_and_unreachable_code_keeps_its_samples(void **state)
{
    (void)state;
    CLEANUP(flow_graph_deinit) struct flow_graph graph = {0};
    add(&graph, 9, INSTRUCTION_PLAIN, 0, 100);
    add(&graph, 1, INSTRUCTION_CONDITIONAL, 0, 100);
    add(&graph, 1, INSTRUCTION_JUMP, 10, 5);
    add(&graph, 9, INSTRUCTION_PLAIN, 0, 50);
    add(&graph, 1, INSTRUCTION_TRAP, 0, 50);
    repair(&graph);
    assert_true(runs(&graph, 10) > 0);
    assert_near(runs(&graph, 11), runs(&graph, 0) / 2, 0.15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arcs_in_a_row_pool_their_samples),
        cmocka_unit_test(finds_a_planted_flow_in_any_network),
        cmocka_unit_test(blocks_that_run_together_get_one_count),
        cmocka_unit_test(a_stall_does_not_make_its_block_hot),
        cmocka_unit_test(a_divide_explains_the_samples_after_it),
        cmocka_unit_test(an_unseen_block_is_cold_unless_flow_needs_it),
        cmocka_unit_test(the_cases_of_a_switch_add_up_and_padding_gets_nothing),
        cmocka_unit_test(endless_and_unreachable_code_keeps_its_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
