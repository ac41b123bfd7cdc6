/* Moves a profile's counts to where today's source has their lines, and renames what was renamed. */
#pragma once

#include "profile/edits/marked_source.h"

struct source_edits {
    size_t followed; /* definitions whose counts or names moved */
    size_t lost;     /* those that were removed or rewritten, or whose new name is unknown */
    size_t unfound;  /* those whose file is missing */
    size_t misnamed; /* those whose unique names were made from the path of a file that is now elsewhere */
};

/* Fills `moved`, which must be empty, if any edit is followed. A missing file is taken as unchanged. */
MUST_USE struct error *source_edits_follow(const struct profile *profile, const struct source_search *search,
                                           struct profile *moved, struct source_edits *edits);
