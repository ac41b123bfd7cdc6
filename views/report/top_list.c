#include "views/report/top_list.h"

#include "base/text.h"

#include <string.h>

size_t top_list_row(struct top_list *list, const struct top_subject *subject)
{
    size_t number = interner_add(&list->subjects, subject, sizeof *subject);
    if (number == list->rows.count)
        VECTOR_PUSH(&list->rows, (struct top_row){.subject = *subject});
    return number;
}

/* The symbol keeps overloads apart, whose names are equal. */
struct top_subject top_subject_of(enum top_key key, const struct named_frame *frame)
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

size_t top_list_frame_row(struct top_list *list, const struct stack_table *table, const struct named_stack *stack,
                          size_t level)
{
    uint32_t frame = table->frame_numbers.items[stack->first + level];
    while (list->frame_rows.count <= frame)
        VECTOR_PUSH(&list->frame_rows, 0);
    if (!list->frame_rows.items[frame]) {
        struct top_subject subject = top_subject_of(list->key, stack_table_frame(table, stack, level));
        list->frame_rows.items[frame] = top_list_row(list, &subject) + 1;
    }
    return list->frame_rows.items[frame] - 1;
}

void top_list_add(struct top_list *list, size_t number, const struct named_stack *stack, bool is_self)
{
    struct top_sum amount = {stack->samples, stack->weight};
    struct top_row *row = &list->rows.items[number];
    if (is_self)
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

void top_list_begin_stack(struct top_list *list, const struct stack_table *table, const struct named_stack *stack)
{
    struct top_sum amount = {stack->samples, stack->weight};
    list->stacks++;
    top_sum_add(&list->all, amount);
    if (is_broken(table, stack))
        top_sum_add(&list->broken, amount);
}

static void add_stack(struct top_list *list, const struct stack_table *table, const struct named_stack *stack)
{
    top_list_begin_stack(list, table, stack);
    if (list->key == TOP_THREAD) {
        struct top_subject thread = {
            .process = stack->process_name, .thread = stack->thread_name, .pid = stack->pid, .tid = stack->tid};
        top_list_add(list, top_list_row(list, &thread), stack, true);
        return;
    }
    for (size_t level = 0; level < stack->depth; level++) {
        size_t number = top_list_frame_row(list, table, stack, level), height = stack->depth - level;
        top_list_add(list, number, stack, height == 1);
        struct top_row *row = &list->rows.items[number];
        row->height = row->height ? MIN_OF(row->height, height) : height;
    }
}

static int compare_by_self(const void *first, const void *second)
{
    const struct top_row *a = first, *b = second;
    const struct top_subject *x = &a->subject, *y = &b->subject;
    ORDER_BY(b->self.weight, a->self.weight);
    ORDER_BY(b->total.weight, a->total.weight);
    /* So the one stack of a hung thread reads as a backtrace. */
    ORDER_BY(a->height, b->height);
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

static int compare_by_total(const void *first, const void *second)
{
    const struct top_row *a = first, *b = second;
    ORDER_BY(b->total.weight, a->total.weight);
    return compare_by_self(first, second);
}

void top_list_sort(struct top_list *list, enum top_order order)
{
    VECTOR_SORT(&list->rows, order == TOP_BY_TOTAL ? compare_by_total : compare_by_self);
}

void top_list_build(struct top_list *list, const struct stack_table *table)
{
    VECTOR_EACH(stack, &table->stacks)
        add_stack(list, table, stack);
    top_list_sort(list, list->order);
}

void top_list_deinit(struct top_list *list)
{
    VECTOR_DEINIT(&list->rows);
    VECTOR_DEINIT(&list->frame_rows);
    interner_deinit(&list->subjects);
}
