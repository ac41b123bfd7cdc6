/* The phases of a run, and where its steady state begins. docs/views.md has the rules. */
#pragma once

#include "lbr/phases/timeline.h"

enum steadiness {
    STEADY_NO_TIMES,    /* the samples have no timestamps */
    STEADY_FEW_SAMPLES, /* too few to tell */
    STEADY_THROUGHOUT,
    STEADY_AFTER_WARMUP,
    STEADY_NEVER, /* the code keeps changing */
};

/* What set a phase off from the one before. */
enum phase_evidence {
    EVIDENCE_NONE,
    EVIDENCE_CODE,
    EVIDENCE_PAGE_FAULTS,
    EVIDENCE_CYCLES, /* for each instruction */
};

struct phase {
    double start, end; /* seconds after the first sample */
    uint64_t samples;  /* of the track's event */
    double change;     /* the share of samples in other code than in the phase before */
    enum phase_evidence evidence;
};

struct phases {
    enum steadiness steadiness;
    VECTOR(struct phase) list; /* empty if there is nothing to go by */
    size_t first_steady;       /* 0 unless STEADY_AFTER_WARMUP */
};

/* The track may be NULL. */
void phases_init(struct phases *phases, const struct track *track, const struct recording_info *info);
/* The seconds that come before the steady state; 0 unless STEADY_AFTER_WARMUP. */
double phases_warmup(const struct phases *phases);
/* A clause, such as "the sampled code changes". */
const char *phase_evidence_text(enum phase_evidence evidence);
void phases_deinit(struct phases *phases);
