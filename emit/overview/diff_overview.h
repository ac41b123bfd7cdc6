/* What `diff` prints, for people or as JSON. */
#pragma once

#include "base/buffer.h"
#include "views/diff/comparison.h"

struct diff_run {
    const char *path;
    const char *kind;   /* "recording", "folded" or "profile" */
    const char *source; /* of a recording's samples; else NULL */
    const char *noun;   /* for one of the samples that are compared; NULL unless they are a recording's */
    bool samples_are_guessed;
    struct usage usage;
    double work; /* requests served; 0 if not given */
};

/* `runs` has one for each side. JSON also holds the warnings' first lines. */
void diff_overview_write(const struct comparison *comparison, const struct diff_run *runs,
                         const struct warnings *warnings, bool as_json, struct buffer *text);
