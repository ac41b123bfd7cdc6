/* How far one recording can be trusted, as its samples' times tell. See also convert/sufficiency.h. */
#pragma once

#include "counts/counts.h"
#include "lbr/phases/phases.h"

/* All zeros is empty. */
struct trust {
    struct phases phases;
    uint64_t samples; /* of the event whose phases these are */
    struct usage_series usage;
};

/* Reads a recording to its end. In the same pass it adds it to `counts`, unless that is NULL. */
MUST_USE struct error *trust_assess(struct trust *trust, struct recording *recording,
                                    const struct counts_request *request, struct counts *counts);
void trust_deinit(struct trust *trust);
