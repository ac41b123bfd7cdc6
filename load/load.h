/*
 * The one reader of every input that a user names. An input is a file or a pipe, perhaps compressed, and its kind is
 * told by content. It holds a profile, or else any row of perf.data, `perf script` text, folded stacks and counts
 * files, as cat joins them. Each part adds to the result as if it were an input of its own.
 */
#pragma once

#include "base/listener.h"
#include "emit/overview/recording_overview.h"
#include "emit/profile/profile_file.h"
#include "views/stacks/stack_table.h"

/* Zero is the default. */
struct load_request {
    struct counts_request counts;
    bool strict; /* a recording that is not whole is an error */
    const struct listener *listener;
};

/* Where the inputs go. A kind whose place is NULL is refused. */
struct load_result {
    struct counts *counts;
    struct stack_table *stacks;    /* for folded text */
    struct profile *profile;       /* only with one input */
    struct input_outline *outline; /* or NULL; what the counts do not keep of the parts */
    bool is_profile;
    enum profile_format profile_format;
};

MUST_USE struct error *load_inputs(string_list paths, const struct load_request *request, struct load_result *result,
                                   struct warnings *warnings);
/* An error with the cause, if there are no samples. */
MUST_USE struct error *load_check_not_empty(const struct counts *counts);
/* For commands that take nothing but profiles. */
MUST_USE struct error *load_profile(const char *path, struct profile *profile);
