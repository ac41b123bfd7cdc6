/* Times the plain and the optimized build in turns. */
#pragma once

#include "toolchain/optimize/workspace.h"

enum {
    MEASURE_LEAST_PAIRS = 6,
    MEASURE_MOST_PAIRS = 30,
};

/* Of CPU time: the geometric mean of the pairs' ratios, and its 95% confidence interval. */
struct speedup {
    double mean, low, high;
    double plain_seconds, optimized_seconds; /* of a run */
    uint64_t pairs;
};

/* Takes two pairs or more. */
struct speedup speedup_of_pairs(const double *plain, const double *optimized, size_t pairs);
/* Both builds must have been kept, as copies.h does it. Either may be left in place. */
MUST_USE struct error *measure_builds(struct workspace *work, const string_vector *binaries, struct speedup *speedup);
