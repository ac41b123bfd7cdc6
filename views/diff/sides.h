/* Brings two inputs, of any kinds, to a form in which they can be compared. */
#pragma once

#include "views/diff/comparison.h"
#include "views/stacks/view_inputs.h"

struct diff_run {
    const char *path;
    const char *kind;   /* "recording", "folded" or "profile" */
    const char *source; /* of a recording's samples; else NULL */
    const char *noun;   /* for one of the samples that are compared; NULL unless they are a recording's */
    bool samples_are_guessed;
    struct usage usage;
    uint64_t duration; /* nanoseconds that were recorded; 0 if unknown */
    double work;       /* requests served; 0 if not given */
};

/*
 * `views` and `runs` have one for each side. Fills in the comparison, ready to be judged, and all but the path and the
 * work of the runs. Each of `binaries` must have been recorded by a side.
 */
MUST_USE struct error *comparison_add_sides(struct comparison *comparison, struct view_inputs *views,
                                            struct diff_run *runs, string_list binaries, struct warnings *warnings);
/* Says what weakens the verdict of a judged comparison. */
void comparison_warn_of_limits(const struct comparison *comparison, const struct diff_run *runs,
                               struct warnings *warnings);
