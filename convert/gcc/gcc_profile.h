/* Flow graphs to a profile with the names and locations that GCC looks up. */
#pragma once

#include "convert/flow/hot_code.h"
#include "profile/profile.h"

/* Corrected counts are this many times what was counted. GCC divides them as integers, and would round rare code to 0.
 */
enum {
    GCC_COUNT_SCALE = 100
};

/*
 * Adds to a profile whose consumer is set. Static functions that share a name stay apart, each with its file.
 * Without `corrects` the profile says only what ran where; with it, also what gcc_inlining.h and gcc_statements.h
 * describe.
 */
void gcc_profile_build(struct profile *profile, const struct hot_code *hot, bool corrects);
/* Sets the totals of a function and its inlined calls as GCC does: to the sum of their lines. */
uint64_t gcc_sum_totals(struct function_profile *function);
/* Whether it is a GCC profile that was built with `corrects`. */
bool gcc_profile_is_corrected(const struct profile *profile);

/* The first profile of each kind among those that are used together. Starts as all zeros. */
struct gcc_mix {
    const char *raw, *corrected;
};

/* Warns once both kinds have been seen. Borrows the path. */
void gcc_mix_add(struct gcc_mix *mix, const struct profile *profile, const char *path, struct warnings *warnings);

/*
 * Gives a finished profile its final names. From version 3 on, static functions that share a name keep a suffix that
 * GCC cuts. Older versions cannot tell them apart, so they are summed, with a warning.
 */
void gcc_profile_settle_names(struct profile *profile, struct warnings *warnings);
