/* Aligns a function's lines of code in runs that have all moved by the same distance. Each new run has a price. */
#pragma once

#include "profile/edits/line_alignment.h"
#include "profile/edits/source_marks.h"

struct run_step {
    size_t place;   /* the new offset, or LINE_GONE */
    size_t variant; /* what else the lines of a run share, such as a change of indentation */
};

struct run_search {
    const code_lines *old; /* from offset 0, and with some line after that */
    size_t new_last, variants;
    int32_t new_run_score;
    int32_t (*score)(const void *context, const struct code_line *old, struct run_step step);
    /* Optional: the score of a new run after so many lines were added or removed, within a gap between two kept ones.
     */
    int32_t (*score_small_edit)(size_t gap, size_t size);
    const void *context;
};

/* Sets a step for each old line, and returns their score. If the function is too large, all lines are gone. */
int32_t runs_align(const struct run_search *search, struct run_step *steps);
/* Sets the new offset, or LINE_GONE, for each of `count` old ones, which must reach the last line of code. */
void runs_to_places(const code_lines *old, const struct run_step *steps, size_t *places, size_t count);
