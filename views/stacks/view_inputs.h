/* What a view is made from: the counts of its inputs, their binaries, and their named and weighed stacks. */
#pragma once

#include "views/stacks/stack_table.h"

/* All zeros is empty. It must not move once its files are open. */
struct view_inputs {
    struct counts counts;
    struct held_files fetched; /* these two if the counts are a store's */
    build_debuts debuts;
    struct conversion conversion;
    struct module_files files;
    struct stack_table stacks;            /* those that are shown, weighed */
    VECTOR(struct named_stack) unweighed; /* if times are kept: all stacks, the folded ones and then the counts' */
    struct weighing weighing;
    struct profile profile; /* in place of all that, if is_profile */
    bool is_profile;
    struct warnings warnings;
};

/* Each of `binaries` must be one that the counts recorded, unless others are allowed. */
MUST_USE struct error *view_inputs_open_files(struct view_inputs *view, const struct conversion_options *options,
                                              string_list binaries, bool allows_others);
void view_inputs_deinit(struct view_inputs *view);
