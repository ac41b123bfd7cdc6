/* Moves a profile's counts to where today's source has their lines, and renames what was renamed. */
#pragma once

#include "profile/profile.h"

struct source_edits {
    size_t followed; /* definitions whose counts or names moved */
    size_t lost;     /* those that were removed or rewritten, or whose new name is unknown */
};

struct source_search {
    string_list maps; /* both as for source_texts */
    const char *stand_in;
};

/*
 * Fills `moved`, which must be empty, if any edit is followed. After the maps, a path below the directory in which the
 * profile was made is looked for below the current one. A missing file is taken as unchanged.
 */
MUST_USE struct error *source_edits_follow(const struct profile *profile, const struct source_search *search,
                                           struct profile *moved, struct source_edits *edits);
