/*
 * The direct callers or callees of the functions with one name. Those functions count as one, so calls among them are
 * no rows. A stack adds to a row at most once, however deep it recurses.
 */
#pragma once

#include "views/report/top_list.h"

enum neighbour_kind {
    NEIGHBOUR_CALLERS,
    NEIGHBOUR_CALLEES,
};

/* Set the first two and the list's key and order, and leave the rest zero. */
struct neighbours {
    const char *name;
    enum neighbour_kind kind;
    /*
     * A row's total is of the stacks with that call. Its self is the part in the called function's own code. Where the
     * caller is not known, a row in brackets says why.
     */
    struct top_list list;
    VECTOR(struct top_row) functions; /* that have the name, with the sums of a plain list; the largest total first */
    struct top_sum self, total;       /* of them together */
    struct top_sum recursive;         /* the part of the total that passes through them more than once */
};

/* Fails if there are no call stacks, or none has the name. */
MUST_USE struct error *neighbours_find(struct neighbours *neighbours, const struct stack_table *table,
                                       struct module_files *files);
void neighbours_deinit(struct neighbours *neighbours);
