#include "views/report/top_list.h"

#include "base/text.h"

#include <string.h>

static size_t number_row(struct top_list *list, const struct top_subject *subject)
{
    size_t number = interner_add(&list->subjects, subject, sizeof *subject);
    if (number == list->rows.count)
        VECTOR_PUSH(&list->rows, (struct top_row){.subject = *subject});
    return number;
}

/* The symbol keeps overloads apart, whose names are equal. */
static struct top_subject subject_of(enum top_key key, const struct named_frame *frame)
{
    struct top_subject subject = {.binary = frame->binary};
    if (key != TOP_BINARY) {
        subject.function = frame->function;
        subject.symbol = frame->symbol;
    }
    if (key == TOP_LINE) {
        subject.file = frame->file;
        subject.line = frame->line;
    }
    return subject;
}

static size_t number_frame(struct top_list *list, const struct stack_table *table, const struct named_stack *stack,
                           size_t level)
{
    uint32_t frame = table->frame_numbers.items[stack->first + level];
    while (list->frame_rows.count <= frame)
        VECTOR_PUSH(&list->frame_rows, 0);
    if (!list->frame_rows.items[frame]) {
        struct top_subject subject = subject_of(list->key, stack_table_frame(table, stack, level));
        list->frame_rows.items[frame] = number_row(list, &subject) + 1;
    }
    return list->frame_rows.items[frame] - 1;
}

static void add_to_row(struct top_list *list, size_t number, struct top_sum amount, bool is_leaf)
{
    struct top_row *row = &list->rows.items[number];
    if (is_leaf)
        top_sum_add(&row->self, amount);
    if (row->last_stack != list->stacks)
        top_sum_add(&row->total, amount);
    row->last_stack = list->stacks;
}

/* Folded text has only the frame that flame puts such stacks under. */
static bool is_broken(const struct stack_table *table, const struct named_stack *stack)
{
    for (size_t level = 0; !stack->series && level < stack->depth; level++)
        if (strcmp(stack_table_frame(table, stack, level)->function, BROKEN_STACK_NAME) == 0)
            return true;
    return stack->is_broken;
}

static void add_stack(struct top_list *list, const struct stack_table *table, const struct named_stack *stack)
{
    struct top_sum amount = {stack->samples, stack->weight};
    list->stacks++;
    top_sum_add(&list->all, amount);
    if (is_broken(table, stack))
        top_sum_add(&list->broken, amount);
    if (list->key == TOP_THREAD) {
        struct top_subject thread = {
            .process = stack->process_name, .thread = stack->thread_name, .pid = stack->pid, .tid = stack->tid};
        add_to_row(list, number_row(list, &thread), amount, true);
        return;
    }
    for (size_t level = 0; level < stack->depth; level++)
        add_to_row(list, number_frame(list, table, stack, level), amount, level + 1 == stack->depth);
}

static int compare_rows(const void *first, const void *second)
{
    const struct top_row *a = first, *b = second;
    const struct top_subject *x = &a->subject, *y = &b->subject;
    ORDER_BY(b->self.weight, a->self.weight);
    ORDER_BY(b->total.weight, a->total.weight);
    const int orders[] = {
        text_compare(x->function, y->function), text_compare(x->symbol, y->symbol),
        text_compare(x->binary, y->binary),     text_compare(x->file, y->file),
        compare_u64(x->line, y->line),          compare_u64((uint32_t)x->tid, (uint32_t)y->tid),
        text_compare(x->thread, y->thread),     text_compare(x->process, y->process),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return compare_u64((uint32_t)x->pid, (uint32_t)y->pid);
}

void top_list_build(struct top_list *list, const struct stack_table *table)
{
    VECTOR_EACH(stack, &table->stacks)
        add_stack(list, table, stack);
    VECTOR_SORT(&list->rows, compare_rows);
}

void top_list_deinit(struct top_list *list)
{
    VECTOR_DEINIT(&list->rows);
    VECTOR_DEINIT(&list->frame_rows);
    interner_deinit(&list->subjects);
}
