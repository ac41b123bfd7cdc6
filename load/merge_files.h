/* Several profile files into one. */
#pragma once

#include "emit/profile/profile_file.h"
#include "profile/merge.h"

struct weighted_input {
    const char *path;
    double weight;
};
typedef VECTOR(struct weighted_input) weighted_inputs;

struct merge_request {
    const char *output;
    const char *format; /* the name of file.format, or NULL to follow the inputs */
    bool drops_marks;
    struct profile_file_options file;
};

/* Writes the output, and leaves its content in `merge`, which needs only its warnings set. */
MUST_USE struct error *merge_files(struct merge_request request, const weighted_inputs *inputs, struct merge *merge);
