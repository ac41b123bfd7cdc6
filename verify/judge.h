/* Converts a recording of the built-in workload as `convert` does, and compares the profile with the truth. */
#pragma once

#include "base/error.h"
#include "collect/sample.h"

enum measure {
    MEASURE_LINES,      /* the share of the lines' counts that stands on the wrong line */
    MEASURE_WORST_LINE, /* the largest factor between a line's share and its true one; infinite for a count of 0 */
    MEASURE_CALLS,      /* the share of the calls that goes to the wrong function */
    MEASURE_UNFIT,      /* the share of the ranges, or else the samples, that the code cannot have given */
    MEASURE_COUNT,
};

enum {
    JUDGE_LEAST_SAMPLES = 50 /* fewer prove nothing, and a source that works gives many times more */
};

struct judgement {
    uint64_t samples, branch_entries; /* of the source that is judged */
    double errors[MEASURE_COUNT];
    const double *limits; /* one for each measure; NULL until a recording is judged */
    char worst_line[48];  /* as in "choose+4" */
};

/* `workload` is the path of the program. Fails if the source has too few samples, or if they give no profile. */
MUST_USE struct error *judge_recording(const char *recording, const char *workload, enum sample_source source,
                                       struct judgement *judgement, struct warnings *warnings);
bool judgement_exceeds(const struct judgement *judgement, enum measure measure);
/* Whether no measure exceeds its limit. */
bool judgement_holds(const struct judgement *judgement);
