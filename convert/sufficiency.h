/*
 * Whether there are enough samples for a profile. The measure is how far two random halves of them would agree. It is
 * worked out from the counts alone, so that recordings, counts files and stores all get the same verdict.
 */
#pragma once

#include "convert/select/subject.h"

enum {
    SUFFICIENT_AGREEMENT_PERCENT = 90
};

struct sufficiency {
    uint64_t samples; /* that were judged */
    const char *noun; /* for one of them */
    double agreement; /* the expected overlap of the halves, from 0 to 1 */
    bool is_enough;
    double factor;        /* how many times as many samples would be enough; 1 if these are, NaN if there are none */
    double more_seconds;  /* to record; NaN if the samples have no times */
    bool tells_cold_code; /* so little of the run can have been missed that code without samples is cold */
    bool is_lower_bound;  /* the halves share so little that the factor may well be higher */
};

/* Of the selection's code or, if that is NULL, of all. */
struct sufficiency sufficiency_of_selection(const struct conversion *conversion, const struct selection *selection);
struct sufficiency sufficiency_of_counts(const struct counts *counts);
