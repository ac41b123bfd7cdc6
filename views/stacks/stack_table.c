#include "views/stacks/stack_table.h"

const char *stack_table_string(struct stack_table *table, const char *text)
{
    return interner_string(&table->strings, text ? text : "");
}

uint32_t stack_table_number(struct stack_table *table, struct named_frame frame)
{
    frame.function = stack_table_string(table, frame.function && *frame.function ? frame.function : "[unknown]");
    frame.symbol = stack_table_string(table, frame.symbol);
    frame.file = stack_table_string(table, frame.file);
    frame.binary = stack_table_string(table, frame.binary);
    return (uint32_t)interner_add(&table->frames, &frame, sizeof frame);
}

void stack_table_weigh(struct stack_table *table, const struct weighing *weighing)
{
    size_t kept = 0;
    VECTOR_EACH(stack, &table->stacks)
        if (weighing_shows(weighing, stack->series)) {
            stack->weight = weighing_weight(weighing, stack->series, stack->samples, stack->weight);
            table->stacks.items[kept++] = *stack;
        }
    table->stacks.count = kept;
}

void stack_table_deinit(struct stack_table *table)
{
    VECTOR_DEINIT(&table->stacks);
    VECTOR_DEINIT(&table->frame_numbers);
    interner_deinit(&table->frames);
    interner_deinit(&table->strings);
}
