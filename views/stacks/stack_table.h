/* Call stacks with names, from recordings or from folded text: what flame, report, diff and pprof work on. */
#pragma once

#include "counts/scale/weighing.h"
#include "views/stacks/module_files.h"

/* The frame that views put broken stacks under. */
#define BROKEN_STACK_NAME "[broken stack]"
/* The binary of code that a runtime's map has named. */
#define JIT_BINARY_NAME "[jit]"

/* A weight in billionths, since folded text may hold fractions. */
typedef __uint128_t fine_weight;
#define WEIGHT_ONE 1000000000

/* Strings are interned in the table, so equal ones are equal pointers. Unknown ones are "". */
struct named_frame {
    const char *function; /* demangled; never "" */
    const char *symbol;   /* as the linker knows it */
    const char *file, *binary;
    uint32_t line, declaration_line;
    uint32_t is_inlined, in_kernel;
};

struct named_stack {
    const struct series *series; /* NULL for folded text */
    const char *process_name, *thread_name;
    int32_t pid, tid;
    bool is_broken;
    uint64_t samples, weight; /* the sum of periods, until it is weighed; folded text has the same number in both */
    int32_t remainder;        /* billionths that those two lack. They are rounded so that a file keeps its total. */
    size_t first, depth;      /* in the table's frame_numbers, root first */
};

/* All zeros is empty. Equal stacks may be listed more than once. */
struct stack_table {
    VECTOR(struct named_stack) stacks;
    VECTOR(uint32_t) frame_numbers;
    struct interner frames, strings;
};

const char *stack_table_string(struct stack_table *table, const char *text);
/* Finds or adds a frame, and copies its strings. NULL strings are taken for "". */
uint32_t stack_table_number(struct stack_table *table, struct named_frame frame);
/* Names stacks in the conversion's modules, with inlined frames expanded. Each adds one named stack, in their order. */
MUST_USE struct error *stack_table_add_stacks(struct stack_table *table, struct module_files *files,
                                              const struct call_stacks *stacks);
/* Drops the stacks that are not shown, and gives the others their weights. */
void stack_table_weigh(struct stack_table *table, const struct weighing *weighing);
/* Joins a file's nameless functions where `other` holds another build of it, in which their addresses differ. */
void stack_table_join_nameless(struct stack_table *table, const struct counts *own, const struct counts *other);
/* The place to name for a frame. A return address lies after its call, perhaps in another line or function. */
uint64_t call_stack_place(const struct call_stacks *stacks, const struct call_stack *stack, size_t level);
/* Whether any stack was recorded with its callers, as folded text always is. */
bool stack_table_has_callers(const struct stack_table *table);
void stack_table_deinit(struct stack_table *table);

static inline const struct named_frame *stack_table_frame(const struct stack_table *table,
                                                          const struct named_stack *stack, size_t level)
{
    return table->frames.entries.items[table->frame_numbers.items[stack->first + level]].bytes;
}

static inline fine_weight named_stack_exactly(const struct named_stack *stack)
{
    return (fine_weight)((__int128_t)stack->weight * WEIGHT_ONE + stack->remainder);
}
