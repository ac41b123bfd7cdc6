/* Whether, where and by how much the sampled code changes over a track's bins. */
#pragma once

#include "lbr/phases/timeline.h"

/* `end` is the first bin after them. */
struct bin_span {
    size_t first, end;
};

uint64_t bin_span_samples(const struct track *track, struct bin_span span);
/* The share of samples that lie in other code, from 0 to 1. Sampling noise adds nothing to it on average. */
double code_change_between(const struct track *track, struct bin_span a, struct bin_span b);
/* The bin at which the code changes most, or 0 if the same bins in a random order can show as much of a change. */
size_t code_change_find(const struct track *track, struct bin_span span);
/* Whether, for a while during `later`, the code that sets `early` apart from all after it has about its old share. */
bool code_change_reverts(const struct track *track, struct bin_span early, struct bin_span later);
