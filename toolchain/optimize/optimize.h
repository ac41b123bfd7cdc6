/* Builds, trains, builds again, checks and measures. optimize.c lists the steps. */
#pragma once

#include "toolchain/optimize/measure.h"

/* BOLT's profile lies beside the compiler's, with this after its name. */
#define POST_LINK_SUFFIX ".fdata"

enum optimize_verdict {
    VERDICT_FASTER,
    VERDICT_NOISE,
    VERDICT_SLOWER,      /* the plain build is put back, and no profile is written */
    VERDICT_NOT_APPLIED, /* so nothing is measured, and no profile is written */
    VERDICT_BUILT,       /* with a kept profile */
};

struct optimize_result {
    enum optimize_verdict verdict;
    double applied;
    struct speedup speedup;  /* of no pairs, if nothing was measured */
    string_vector libraries; /* that a new profile covers beside the program */
    uint64_t training_runs;
    bool has_enough_samples;
    int stop_signal; /* behind an error, or 0 */
};

MUST_USE struct error *optimize_run(const struct optimize_request *request, struct optimize_result *result,
                                    struct warnings *warnings);
void optimize_result_deinit(struct optimize_result *result);
