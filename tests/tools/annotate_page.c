/*
 * annotate_page TEXT [COUNT]: prints the page of a made-up annotation that has everything that hardware can give.
 * TEXT is in every name, path, source line and note. The second function has COUNT instructions; 0 leaves no function.
 */
#include "emit/page/page_html.h"

#include <stdio.h>

static void add_instruction(struct annotated_function *function, struct annotated_instruction instruction)
{
    instruction.address = function->entry + 4 * function->instructions.count;
    instruction.size = 4;
    instruction.jumps_to = SIZE_MAX;
    if (instruction.kind == INSTRUCTION_CONDITIONAL)
        instruction.jumps_to = (instruction.target - function->entry) / 4;
    for (size_t i = 0; i < ANNOTATION_MOST_COLUMNS; i++) {
        function->amounts[i].samples += instruction.amounts[i].samples;
        function->amounts[i].weight += instruction.amounts[i].weight;
    }
    function->executions += instruction.executions;
    VECTOR_PUSH(&function->instructions, instruction);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    const char *text = argv[1];
    size_t count = argc > 2 ? strtoul(argv[2], NULL, 10) : 3;
    const uint64_t high = 0xffffffff81000000;

    const struct annotated_place loop = {"walk", "/src/walk.c", 10, "total += peek(node);", NULL};
    const struct annotated_place peek = {"peek", "/src/node.h", 3, "return value(node);", &loop};
    const struct annotated_place value = {"value", "/src/node.h", 1, "return node->value;", &peek};
    const struct annotated_place rare = {"walk", "/src/walk.c", 14, "complain();", NULL};
    const struct annotated_place lost = {"walk", "/src/lost.c", 7, NULL, NULL};
    const struct annotated_place odd = {text, text, 5, text, &loop};
    const struct annotated_part levels[] = {{"L1", 0, 3}, {"RAM", 0, 1}};
    const struct annotated_part targets[] = {{"second", high + 0x100, 6}, {text, 0, 3}, {"seldom", 0, 1}};
    const struct annotated_instruction instructions[] = {
        {.text = "mov rax, [rdi]",
         .place = &value,
         .amounts = {{50, 5000}, {4, 40}},
         .executions = 1000,
         .is_target = true,
         .latency = 130,
         .latency_samples = 4,
         .levels = levels,
         .level_count = 2},
        {.text = "jne again",
         .kind = INSTRUCTION_CONDITIONAL,
         .target = high,
         .place = &loop,
         .amounts = {{20, 1000}},
         .executions = 1000,
         .taken = 800,
         .not_taken = 200,
         .recorded = 1000,
         .mispredicted = 50,
         .cycles = 70,
         .timed = 20},
        {.text = "jo rare",
         .kind = INSTRUCTION_CONDITIONAL,
         .target = high + 16,
         .place = &loop,
         .executions = 200,
         .not_taken = 200},
        {.text = "cpuid", .place = &rare, .is_folded = true},
        {.text = "rdtsc", .place = &rare, .is_folded = true, .is_target = true},
        {.text = "call rax",
         .kind = INSTRUCTION_INDIRECT_CALL,
         .place = &lost,
         .executions = 200,
         .targets = targets,
         .target_count = 3},
        {.text = "call second", .kind = INSTRUCTION_CALL, .target = high + 0x100, .place = &loop},
        {.text = text, .place = &odd},
    };

    struct annotated_function functions[] = {
        {.name = "walk", .symbol = "_Z4walkv", .binary = text, .entry = high, .calls = 200},
        {.name = text, .symbol = text, .binary = text, .entry = high + 0x100},
    };
    for (size_t i = 0; i < sizeof instructions / sizeof *instructions; i++)
        add_instruction(&functions[0], instructions[i]);
    for (size_t i = 0; i < count; i++)
        add_instruction(&functions[1],
                        (struct annotated_instruction){.text = "pause",
                                                       .kind = i % 5 ? INSTRUCTION_PLAIN : INSTRUCTION_CONDITIONAL,
                                                       .target = i % 5 ? 0 : high + 0x100 + 4 * (i * 7 % count),
                                                       .amounts = {{i == 1, i == 1 ? 100 : 0}}});

    const struct annotation annotation = {
        .columns = {{"cycles:pp", "sample", 100, 10000, true}, {text, "sample", 5, 50, false}},
        .column_count = 2,
        .executions = 4800,
        .has_predictions = true,
        .functions = {functions, count ? 2 : 0, 2},
        .functions_left_out = 9,
        .notes = {&text, 1, 1},
    };
    struct buffer page = {0};
    page_html_write(&(struct page_model){.sides = {{.title = text, .annotation = &annotation, .unit = "samples"}},
                                         .opens_at_listing = true},
                    &page);
    bool is_written = fwrite(page.items, 1, page.count, stdout) == page.count;
    buffer_deinit(&page);
    VECTOR_DEINIT(&functions[0].instructions);
    VECTOR_DEINIT(&functions[1].instructions);
    return is_written ? 0 : 1;
}
