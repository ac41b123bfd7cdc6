/* How much of a profile went into a release build. */
#pragma once

#include "convert/select/subject.h"
#include "toolchain/optimize/workspace.h"

/*
 * The share that fits the binaries, less that of the files which are not among the `compiled` ones. Their old objects
 * would fit too, though they were made without the profile.
 */
MUST_USE struct error *applied_measure(struct workspace *work, const char *profile, const string_vector *binaries,
                                       const string_vector *compiled, double *applied);
/* Hot code that got no flags, and no -g of its own, is in no profile. So only the training can tell of it. */
void applied_warn_of_unreached(const struct conversion *conversion, const struct selection *selection);
