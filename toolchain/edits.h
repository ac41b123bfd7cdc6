/* Following edits to the source, as `flags` and `check` do it. Trouble is only a warning: the old profile still builds.
 */
#pragma once

#include "profile/edits/source_edits.h"

/* The values of --source-map. */
MUST_USE struct error *source_maps_check(string_list maps);
/* Fills `moved` if the result has followed any edit. */
struct source_edits edits_follow(const char *path, const struct profile *profile, string_list maps,
                                 struct profile *moved, struct warnings *warnings);
/* If the source was edited, writes a profile that fits it beside this one, says so, and returns its path, to be freed.
 */
char *edits_write_profile(const char *path, const struct profile *profile, string_list maps, struct warnings *warnings);
