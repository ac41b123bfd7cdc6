/* Self and total weights of call stacks, by function, line, binary or thread. */
#pragma once

#include "views/stacks/stack_table.h"

enum top_key {
    TOP_FUNCTION,
    TOP_LINE,
    TOP_BINARY,
    TOP_THREAD,
};

enum top_order {
    TOP_BY_SELF,
    TOP_BY_TOTAL,
};

/* What a row stands for. Strings are those of the stack table; what the key leaves out is NULL or 0. */
struct top_subject {
    const char *function, *symbol, *binary, *file;
    const char *process, *thread;
    int32_t pid, tid;
    uint64_t line;
};

struct top_sum {
    uint64_t samples, weight;
};

struct top_row {
    struct top_subject subject;
    struct top_sum self;  /* of the stacks that end here */
    struct top_sum total; /* of those that pass through, however often */
    uint64_t last_stack;
    bool has_real_call; /* only among callers and callees: not all of these calls were inlined */
    size_t height;      /* the least, where a leaf has 1; 0 in lists of threads or neighbours */
};

/* Set `key` and `order`, and leave the rest zero. */
struct top_list {
    enum top_key key;
    enum top_order order;
    VECTOR(struct top_row) rows;
    struct top_sum all, broken;
    struct interner subjects;
    u64_vector frame_rows; /* by frame number: the row's number + 1, or 0 */
    uint64_t stacks;
};

/* Adds up the stacks, and sorts the rows. */
void top_list_build(struct top_list *list, const struct stack_table *table);
void top_list_deinit(struct top_list *list);

/* The steps of that, for lists that count only some frames. Rows have numbers until they are sorted. */
struct top_subject top_subject_of(enum top_key key, const struct named_frame *frame);
void top_list_begin_stack(struct top_list *list, const struct stack_table *table, const struct named_stack *stack);
/* These two find or add. */
size_t top_list_row(struct top_list *list, const struct top_subject *subject);
size_t top_list_frame_row(struct top_list *list, const struct stack_table *table, const struct named_stack *stack,
                          size_t level);
void top_list_add(struct top_list *list, size_t number, const struct named_stack *stack, bool is_self);
void top_list_sort(struct top_list *list, enum top_order order);

static inline void top_sum_add(struct top_sum *sum, struct top_sum amount)
{
    sum->samples = add_saturating(sum->samples, amount.samples);
    sum->weight = add_saturating(sum->weight, amount.weight);
}
