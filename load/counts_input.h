/* Counts files, and the sum of a store's windows, in the place of recordings. */
#pragma once

#include "load/load.h"

/* Adds all entries of one file or of several joined, as counts_add_recording() would add their recordings. */
MUST_USE struct error *counts_input_add(const char *name, struct byte_span bytes, const struct counts_request *request,
                                        struct load_result *result);
/* The same for the rest of an input. A request that needs single samples is an error. */
MUST_USE struct error *counts_input_read(struct input *input, const struct counts_request *request,
                                         struct load_result *result);
