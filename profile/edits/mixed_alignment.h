/*
 * Aligns a function that has marks of its text in one profile, and code marks in another. All that the two have in
 * common is which lines have code, and what those call.
 */
#pragma once

#include "profile/edits/line_alignment.h"
#include "profile/edits/outline.h"

/* Gives the outlines that have marks of their text the lines and calls that the profile shows, as their code. */
void outlines_add_counted_lines(struct outlines *outlines, const struct profile *profile);
/*
 * Just one of the two has a mark. Sets, for each offset up to the last of the old code, the new offset or LINE_GONE.
 * False unless the lines fit where they are, or in only one way. `has_same_span` says that it has as many lines as
 * before.
 */
bool mixed_lines_align(const struct outline *old, const struct outline *new, bool has_same_span, size_t *places);
