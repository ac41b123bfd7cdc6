/* How far one recording can be trusted: its phases, and whether it has enough samples. */
#pragma once

#include "lbr/counts.h"
#include "lbr/phases.h"

enum {
    TRUST_WANTED_AGREEMENT_PERCENT = 90
};

struct sufficiency {
    uint64_t samples; /* of the event that was judged */
    double agreement; /* the overlap of two independent halves, from 0 to 1 */
    bool is_enough;
    double factor;       /* how many times as many samples would be enough; 1 if these are, NaN if there are none */
    bool is_lower_bound; /* the halves share so little that the factor may well be higher */
};

/* All zeros is empty. */
struct trust {
    struct phases phases;
    struct sufficiency sufficiency;
};

/* Reads a recording to its end. In the same pass it adds it to `counts`, unless that is NULL. */
MUST_USE struct error *trust_assess(struct trust *trust, struct recording *recording, struct counts *counts);
void trust_deinit(struct trust *trust);
