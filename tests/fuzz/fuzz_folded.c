/* Joined inputs, the folded stacks among them, and the flame graph of those. */
#include "emit/stacks/flame_svg.h"
#include "emit/stacks/folded.h"
#include "load/joined_input.h"
#include "tests/fuzz/fuzzing.h"

static void read_parts(struct input *input, struct stack_table *table)
{
    struct joined_input joined = {.whole = input, .seeks_folded = true};
    struct input *part;
    for (bool is_fine = true; is_fine && fuzz_succeeded(joined_input_next(&joined, &part)) && part;) {
        is_fine = joined.kind != PART_FOLDED || fuzz_succeeded(folded_read(part, joined.lines_before, table, NULL));
        is_fine &= fuzz_succeeded(joined_input_finish(part));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input *input;
    if (!fuzz_succeeded(input_open_memory("stacks", bytes, size, &input)))
        return 0;
    CLEANUP(stack_table_deinit) struct stack_table table = {0};
    read_parts(input, &table);
    input_destroy(input);

    CLEANUP(flame_graph_deinit) struct flame_graph graph = {0};
    flame_graph_add(&graph, &table, &(struct weighing){0}, FLAME_SHOWN);
    flame_graph_finish(&graph);
    fine_weight total = 0;
    VECTOR_EACH(stack, &table.stacks)
        total += named_stack_exactly(stack);
    REQUIRE(graph.nodes.items[0].total[FLAME_SHOWN] == total);
    CLEANUP(buffer_deinit) struct buffer output = {0};
    folded_write(&graph, &output);
    flame_svg_write(&graph, &(struct flame_svg_options){.title = "", .unit = "", .least_share = -1}, &output);
    return 0;
}
