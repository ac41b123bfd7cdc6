/* Reads the inputs of a view, each of which may be several files joined. */
#pragma once

#include "views/stacks/stack_table.h"

/* Recordings go into the counts, and folded text into `stacks`. If that is NULL, folded text is an error. */
MUST_USE struct error *view_parts_read(string_list paths, const struct counts_request *request, struct counts *counts,
                                       struct stack_table *stacks, struct warnings *warnings);
