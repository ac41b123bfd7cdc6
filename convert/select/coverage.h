/* Where every sample went: into the profile, or into a gap with a reason. */
#pragma once

#include "convert/select/subject.h"

struct coverage_gap {
    double share;
    const char *unit; /* "samples", "ranges" or "branch entries" */
    char *reason;     /* completes "12% of ranges ..." */
};

/* All zeros is empty. */
struct coverage {
    const char *unit;
    double mapped;                    /* this and the gaps of its unit add up to 1 */
    VECTOR(struct coverage_gap) gaps; /* largest first */
};

void coverage_measure(struct coverage *coverage, const struct conversion *conversion,
                      const struct selection *selection);
/* Has the selection answer for the binaries of another too, which can then be closed. */
void coverage_spend(struct selection *selection, struct selection *other, const struct conversion *conversion);
void coverage_deinit(struct coverage *coverage);
