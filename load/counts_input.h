/* A counts file in the place of a recording. */
#pragma once

#include "counts/file/counts_file.h"

/* Consumes nothing. */
MUST_USE struct error *counts_input_detect(struct input *input, bool *is_counts);
/* Adds all entries, as counts_add_recording() would add their recordings. Filters that need samples are an error. */
MUST_USE struct error *counts_input_add(struct input *input, const struct counts_request *request,
                                        struct counts *counts);
/* Appends what `inspect` prints. */
MUST_USE struct error *counts_input_describe(struct input *input, bool as_json, struct buffer *text);
