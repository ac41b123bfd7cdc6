/*
 * Several builds of a program, as one profile. Each is counted by itself, newest first, and its counts are moved onto
 * the lines of the newest. Only that one, the selected one and the one at hand are in memory at a time.
 */
#pragma once

#include "convert/select/subject.h"

/* Whether the selection holds several builds, or is from a store. The profile then gets its marks here. */
bool builds_need_aligning(const struct conversion *conversion, const struct selection *selection);
/* Into an empty profile whose consumer is set. Selects the waiting builds in turn, and leaves them spent. */
MUST_USE struct error *builds_add_up(const struct conversion *conversion, struct selection *selection,
                                     struct profile *profile);
