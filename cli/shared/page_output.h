/* From inputs to the page, for view and annotate --html. */
#pragma once

#include "cli/shared/view_inputs.h"

struct page_request {
    const char *output;
    const struct view_settings *view;
    string_list inputs, base;
    string_list labels;               /* that a store's timeline can be split by, beside the service */
    struct annotate_options listings; /* a most_functions of 0 is as many as fit */
    bool opens_at_listing;            /* it is then an error if there is none */
};

/* Prints warnings. */
MUST_USE struct error *page_output_write(const struct page_request *request);
