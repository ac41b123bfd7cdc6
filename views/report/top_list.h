/* Self and total weights of call stacks, by function, line, binary or thread. */
#pragma once

#include "views/stacks/stack_table.h"

enum top_key {
    TOP_FUNCTION,
    TOP_LINE,
    TOP_BINARY,
    TOP_THREAD,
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
};

/* Set `key`, and leave the rest zero. */
struct top_list {
    enum top_key key;
    VECTOR(struct top_row) rows;
    struct top_sum all, broken;
    struct interner subjects;
    u64_vector frame_rows; /* by frame number: the row's number + 1, or 0 */
    uint64_t stacks;
};

/* Adds up the stacks, and sorts the rows by their own weight. */
void top_list_build(struct top_list *list, const struct stack_table *table);
void top_list_deinit(struct top_list *list);

static inline void top_sum_add(struct top_sum *sum, struct top_sum amount)
{
    sum->samples = add_saturating(sum->samples, amount.samples);
    sum->weight = add_saturating(sum->weight, amount.weight);
}
