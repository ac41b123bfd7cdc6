/* A sample's call stack, in whichever way it was recorded: as a chain, as registers and stack, or by the LBR. */
#pragma once

#include "collect/space/processes.h"
#include "counts/counts.h"

struct module_unwind_table {
    uint64_t module, unused_key;
    struct unwind_table *table; /* or NULL */
};

/* All zeros is empty. */
struct stack_reader {
    struct file_search search;
    MAP(struct module_unwind_table) tables;
    u64_vector chain;
};

/* Valid until the next read. */
struct sample_stack {
    const uint64_t *chain; /* as that of a sample */
    size_t count;
    bool is_broken;
};

struct sample_stack stack_reader_read(struct stack_reader *reader, const struct view *view, const struct series *series,
                                      const struct sample *sample);
void stack_reader_deinit(struct stack_reader *reader);
