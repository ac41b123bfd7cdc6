/* Adds profiles up as llvm-profdata merge does, and refuses those that do not mix. */
#pragma once

#include "profile/profile.h"

struct checksum_origin {
    uint64_t guid, checksum;
    const char *path;
};

/* Starts as all zeros, but for `warnings` and `can_hash`. */
struct merge {
    struct warnings *warnings;
    bool can_hash;               /* plain names may become MD5 names, to join profiles that have only those */
    const char *conflict_advice; /* in place of the usual, or NULL */
    struct profile sum;
    const char *first_path;
    bool lacks_symbol_list; /* in some input */
    double total, variance; /* of the weighted counts, for the sum's number of samples; NaN if one is unknown */
    MAP(struct checksum_origin) origins;
};

/*
 * Borrows the path, for messages. A function whose checksum differs from that of an earlier profile is left out, with
 * a warning. A count that passes 64 bits is an error.
 */
MUST_USE struct error *merge_add(struct merge *merge, const struct profile *profile, const char *path, double weight);
void merge_deinit(struct merge *merge);
