/* How much of a profile went into a release build. */
#pragma once

#include "toolchain/optimize/workspace.h"

/*
 * The share that fits the binaries, less that of the files which are not among the `compiled` ones. Their old objects
 * would fit too, though they were made without the profile.
 */
MUST_USE struct error *applied_measure(struct workspace *work, const char *profile, const string_vector *binaries,
                                       const string_vector *compiled, double *applied);
