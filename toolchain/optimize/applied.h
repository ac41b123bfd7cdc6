/* How much of a profile went into a release build. */
#pragma once

#include "convert/select/subject.h"
#include "toolchain/optimize/build.h"

/*
 * The share that fits the binaries, less that of the files which were not compiled. Their old objects
 * would fit too, though they were made without the profile.
 */
MUST_USE struct error *applied_measure(struct workspace *work, const char *profile, const string_vector *binaries,
                                       const struct build_sources *sources, double *applied);
/* Fails if the binaries still hold code of the training build. It would slow the release, and the baseline alike. */
MUST_USE struct error *applied_check_rebuilt(const string_vector *binaries, const struct build_sources *for_training,
                                             const struct build_sources *since);
/* Hot code that got no flags, and no -g of its own, is in no profile. So only the training can tell of it. */
void applied_warn_of_unreached(const struct conversion *conversion, const struct selection *selection);
