/*
 * Adds profiles up as llvm-profdata merge does, and refuses those that do not mix. They may be of several builds: each
 * function's counts are then moved onto the lines of the first build that has it.
 */
#pragma once

#include "profile/shortfall.h"

struct anchors;
struct outlines;

struct checksum_origin {
    uint64_t name, checksum; /* checksum 0 stands for all of the name's */
    const char *path;
    size_t input;
};

/* Starts as all zeros, but for the first four. */
struct merge {
    struct warnings *warnings;
    bool can_hash;               /* plain names may become MD5 names, to join profiles that have only those */
    const char *conflict_advice; /* in place of the usual, or NULL */
    bool keeps_names; /* the inputs may be of different programs, so like code under another name is no rename */
    struct profile sum;
    const char *first_path;
    bool lacks_symbol_list, lacks_program; /* in some input */
    double total, variance; /* of the weighted counts, for the sum's number of samples; NaN if one is unknown */
    size_t inputs, inputs_with_conflicts;
    MAP(struct checksum_origin) origins; /* of the functions that have counts */
    struct anchors *anchors;
    struct shortfall shortfall;
};

/*
 * Borrows the path, for messages. Lines are aligned by the outlines or, if that is NULL, by the profile's source marks.
 * A function that cannot be aligned, or whose checksum differs from that of an earlier profile, is left out, with a
 * warning. A count that passes 64 bits is an error.
 */
MUST_USE struct error *merge_add(struct merge *merge, const struct profile *profile, const struct outlines *outlines,
                                 const char *path, double weight);
/* Makes these the lines that later counts are moved onto, for the functions that the sum does not know yet. */
void merge_aim_at(struct merge *merge, const struct outlines *outlines, const char *path);
/* Keeps what lost counts from looking cold, and gives the sum its marks. */
void merge_finish(struct merge *merge);
void merge_deinit(struct merge *merge);
