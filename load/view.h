/* Loads the inputs of annotate, report, flame or diff, as far as their views need. */
#pragma once

#include "load/load.h"
#include "views/stacks/view_inputs.h"

struct view_request {
    struct load_request load; /* its search also names the binaries; stacks are named if it keeps them */
    struct weighing_request weighing;
    struct conversion_options conversion;
    struct input_outline *outline;   /* or NULL */
    const string_list *store_labels; /* or NULL: by which a store's stacks are kept apart */
    bool is_side_of_diff;            /* it may be a profile, and a named binary may be the other side's */
};

/* Adds the inputs to what `view->counts` has from a store, if anything. An empty result is an error. */
MUST_USE struct error *load_view(string_list paths, const struct view_request *request, struct view_inputs *view);
