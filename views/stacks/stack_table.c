#include "views/stacks/stack_table.h"

#include "base/file.h"

#include <string.h>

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

static void join_nameless_in(struct stack_table *table, const char *file, uint32_t *numbers, size_t count)
{
    AUTO_FREE char *joined = string_format("[%s]", file);
    for (size_t i = 0; i < count; i++) {
        struct named_frame frame = *(const struct named_frame *)table->frames.entries.items[i].bytes;
        if (*frame.symbol || *frame.function != '[' || strcmp(path_base_name(frame.binary), file) != 0)
            continue;
        frame.function = joined;
        numbers[i] = stack_table_number(table, frame);
    }
}

void stack_table_join_nameless(struct stack_table *table, const struct counts *own, const struct counts *other)
{
    size_t count = table->frames.entries.count;
    AUTO_FREE uint32_t *numbers = memory_zeroed(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)i;
    VECTOR_EACH(module, &own->modules)
        VECTOR_EACH(candidate, &other->modules)
            if (module_is_other_build(*module, *candidate)) {
                join_nameless_in(table, path_base_name((*module)->path), numbers, count);
                break;
            }
    VECTOR_EACH(number, &table->frame_numbers)
        *number = numbers[*number];
}

bool stack_table_has_callers(const struct stack_table *table)
{
    VECTOR_EACH(stack, &table->stacks)
        if (!stack->series || stack->series->event.has_call_chains)
            return true;
    return false;
}

void stack_table_deinit(struct stack_table *table)
{
    VECTOR_DEINIT(&table->stacks);
    VECTOR_DEINIT(&table->frame_numbers);
    interner_deinit(&table->frames);
    interner_deinit(&table->strings);
}
