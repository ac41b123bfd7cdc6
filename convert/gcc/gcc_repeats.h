/* A corrected GCC profile repeats counts for the compiler's sake, as gcc_inlining.h explains. People want each once. */
#pragma once

#include "profile/profile.h"

/*
 * Drops each inlined copy of a function that also stands alone, where its counts are included. Leaves any other kind of
 * profile as it is. The result is for reading, and no longer for a compiler.
 */
void gcc_drop_repeats(struct profile *profile);
