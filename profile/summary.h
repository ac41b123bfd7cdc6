/* The distribution of a profile's counts, from which a compiler takes its limits for hot and cold. */
#pragma once

#include "profile/profile.h"

enum {
    SUMMARY_CUTOFFS = 16,
    SUMMARY_HOT_MILLIONTHS = 990000,
    SUMMARY_COLD_MILLIONTHS = 999999,
};

/* The largest `counts` counts, down to `least_count`, make up `millionths` of the total. */
struct summary_cutoff {
    uint64_t millionths, least_count, counts;
};

/* Covers the lines' counts, those of inlined calls included, and not the functions' totals. */
struct summary {
    uint64_t total, most_count, most_head, counts, functions;
    struct summary_cutoff cutoffs[SUMMARY_CUTOFFS];
};

struct summary summary_of(const struct profile *profile);
/* The least count at the first cutoff that reaches `millionths`. */
uint64_t summary_count_at(const struct summary *summary, uint64_t millionths);
