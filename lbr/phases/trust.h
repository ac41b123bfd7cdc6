/* How far one recording can be trusted, as its samples' times tell. See also convert/sufficiency.h. */
#pragma once

#include "counts/counts.h"
#include "lbr/phases/phases.h"

/* All zeros is empty. */
struct trust {
    struct phases phases;
    uint64_t samples; /* of the event whose phases these are */
    struct usage_series usage;
    uint64_t origin; /* of all times, on the counters' clock: the first sample or, without one, the counters' start */
};

/* Reads a recording to its end. In the same pass it adds it to `counts`, unless that is NULL. */
MUST_USE struct error *trust_assess(struct trust *trust, struct recording *recording,
                                    const struct counts_request *request, struct counts *counts);
/* When an interval of the counters starts, given the nanoseconds of those before it. Negative before the origin. */
double trust_counter_seconds(const struct trust *trust, uint64_t elapsed);
void trust_deinit(struct trust *trust);
