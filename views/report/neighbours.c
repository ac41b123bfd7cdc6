#include "views/report/neighbours.h"

#include "base/file.h"
#include "base/text.h"
#include "views/stacks/spelling.h"

#include <string.h>

enum {
    NAMES_TO_SUGGEST = 5
};

/* Only the closest: Go's "main.work" must not swallow its closure "main.work.func1". */
static void choose_by_spelling(struct neighbours *neighbours, const struct top_list *all)
{
    enum spelling closest = SPELLING_OUTER;
    VECTOR_EACH(row, &all->rows) {
        enum spelling spelling = spelling_of(row->subject.symbol, row->subject.function, neighbours->name);
        if (spelling > closest) {
            closest = spelling;
            neighbours->functions.count = 0;
        }
        if (spelling == closest)
            VECTOR_PUSH(&neighbours->functions, *row);
    }
}

/* Frames have one name, that of the debug info if there is any: glibc's malloc is __GI___libc_malloc there. */
static struct error *choose_by_alias(struct neighbours *neighbours, const struct top_list *all,
                                     const struct module_file *file, const struct conversion *conversion)
{
    uint64_t address;
    if (!file->binary || !binary_symbol_address(file->binary, neighbours->name, &address))
        return NULL;
    CLEANUP(source_map_deinit) struct source_map map = {0};
    TRY(source_map_build(&map, file->binary, &address, 1, 1, conversion->warnings));
    const struct source_function *function = source_map_function_at(&map, address);
    const struct symbol *symbol = binary_symbol_at(file->binary, address);
    const char *shown = function ? function->frame->name : symbol ? symbol->name : NULL;
    const char *binary = path_base_name(((const struct module *)file->module)->path);
    VECTOR_EACH(row, &all->rows) {
        bool is_new = shown && strcmp(row->subject.symbol, shown) == 0 &&
                      strcmp(path_base_name(row->subject.binary), binary) == 0;
        VECTOR_EACH(known, &neighbours->functions)
            is_new &= known->subject.symbol != row->subject.symbol || known->subject.binary != row->subject.binary;
        if (is_new)
            VECTOR_PUSH(&neighbours->functions, *row);
    }
    return NULL;
}

/* Returns whether there were any. */
static bool suggest(struct error *error, const struct top_list *all, const char *label, const char *part)
{
    AUTO_MAP key_set shown = {0};
    VECTOR_EACH(row, &all->rows) {
        const char *function = row->subject.function;
        if (shown.count < NAMES_TO_SUGGEST && strcasestr(function, part) && !MAP_FIND(&shown, (uintptr_t)function, 0)) {
            MAP_PUT(&shown, (uintptr_t)function, 0);
            error_detail(error, "%s: %s", label, function);
        }
    }
    return shown.count > 0;
}

static struct error *choose_functions(struct neighbours *neighbours, const struct stack_table *table,
                                      struct module_files *files)
{
    CLEANUP(top_list_deinit) struct top_list all = {.key = TOP_FUNCTION, .order = TOP_BY_TOTAL};
    top_list_build(&all, table);
    choose_by_spelling(neighbours, &all);
    if (neighbours->functions.count)
        return NULL;
    VECTOR_EACH(file, &files->found)
        TRY(choose_by_alias(neighbours, &all, file, files->conversion));
    if (neighbours->functions.count)
        return NULL;
    struct error *error = error_new("no function named '%s' is in the sampled stacks", neighbours->name);
    if (!suggest(error, &all, "similar", neighbours->name)) {
        top_list_sort(&all, TOP_BY_SELF);
        while (all.rows.count && !VECTOR_LAST(&all.rows)->self.samples)
            all.rows.count--;
        suggest(error, &all, "hot", "");
    }
    return error_detail(error, "'hotfeed report --sort total --top 0' lists all names.");
}

static size_t row_of_missing_caller(struct top_list *list, const struct named_stack *stack)
{
    static const char broken[] = BROKEN_STACK_NAME, outermost[] = "[no recorded caller]";
    const char *name = stack->is_broken ? broken : outermost;
    return top_list_row(list, list->key == TOP_BINARY ? &(struct top_subject){.binary = name}
                                                      : &(struct top_subject){.function = name});
}

static void add_call(struct top_list *list, size_t number, const struct named_stack *stack, bool is_self,
                     bool is_inlined)
{
    struct top_row *row = &list->rows.items[number];
    row->has_real_call |= !is_inlined;
    if (row->last_stack != list->stacks)
        top_list_add(list, number, stack, is_self);
}

/* The frames from `first` to before `end` are all chosen, and those around them are not. */
static void add_run(struct neighbours *neighbours, const struct stack_table *table, const struct named_stack *stack,
                    size_t first, size_t end)
{
    struct top_list *list = &neighbours->list;
    if (neighbours->kind == NEIGHBOUR_CALLERS) {
        size_t row = first ? top_list_frame_row(list, table, stack, first - 1) : row_of_missing_caller(list, stack);
        add_call(list, row, stack, end == stack->depth, first && stack_table_frame(table, stack, first)->is_inlined);
    } else if (end < stack->depth) {
        size_t row = top_list_frame_row(list, table, stack, end);
        add_call(list, row, stack, row == top_list_frame_row(list, table, stack, stack->depth - 1),
                 stack_table_frame(table, stack, end)->is_inlined);
    }
}

/* From the leaf up, since only the innermost call can have led to the sampled code itself. */
static void add_stack(struct neighbours *neighbours, const struct stack_table *table, const struct named_stack *stack,
                      const bool *is_chosen)
{
    top_list_begin_stack(&neighbours->list, table, stack);
    const uint32_t *frames = &table->frame_numbers.items[stack->first];
    size_t passes = 0;
    for (size_t end = stack->depth; end > 0;) {
        size_t first = end;
        while (first && is_chosen[frames[first - 1]])
            first--;
        if (first < end)
            add_run(neighbours, table, stack, first, end);
        passes += end - first;
        end = MIN_OF(first, end - 1);
    }
    struct top_sum amount = {stack->samples, stack->weight};
    if (passes)
        top_sum_add(&neighbours->total, amount);
    if (passes && is_chosen[frames[stack->depth - 1]])
        top_sum_add(&neighbours->self, amount);
    if (passes > 1)
        top_sum_add(&neighbours->recursive, amount);
}

static bool *mark_frames(const struct neighbours *neighbours, const struct stack_table *table)
{
    CLEANUP(interner_deinit) struct interner chosen = {0};
    VECTOR_EACH(row, &neighbours->functions)
        interner_add(&chosen, &row->subject, sizeof row->subject);
    bool *is_chosen = memory_zeroed(table->frames.entries.count, sizeof *is_chosen);
    for (size_t i = 0; i < table->frames.entries.count; i++) {
        struct top_subject subject = top_subject_of(TOP_FUNCTION, table->frames.entries.items[i].bytes);
        is_chosen[i] = interner_find(&chosen, &subject, sizeof subject) != SIZE_MAX;
    }
    return is_chosen;
}

struct error *neighbours_find(struct neighbours *neighbours, const struct stack_table *table,
                              struct module_files *files)
{
    if (!stack_table_has_callers(table))
        return error_detail(error_new("the samples have no call stacks, so they do not tell who calls whom"),
                            "Record with -g; for a store, start the agent with it.");
    TRY(choose_functions(neighbours, table, files));
    AUTO_FREE bool *is_chosen = mark_frames(neighbours, table);
    struct top_list *list = &neighbours->list;
    VECTOR_EACH(stack, &table->stacks)
        add_stack(neighbours, table, stack, is_chosen);
    /* A leaf got a row when it was compared with a callee, though it may be none. */
    size_t kept = 0;
    VECTOR_EACH(row, &list->rows)
        if (row->last_stack)
            list->rows.items[kept++] = *row;
    list->rows.count = kept;
    top_list_sort(list, list->order);
    return NULL;
}

void neighbours_deinit(struct neighbours *neighbours)
{
    top_list_deinit(&neighbours->list);
    VECTOR_DEINIT(&neighbours->functions);
}
