/* Flow graphs to a profile with the names and locations that GCC looks up. */
#pragma once

#include "convert/hot_code.h"
#include "convert/profile.h"

/* The version of the file format that a release reads. Release 0 gets the most widely read. */
uint32_t gcov_version_of_release(unsigned release);

/* Adds to a profile whose gcov_version is set. Static functions that share a name stay apart, each with its file. */
void gcc_profile_build(struct profile *profile, const struct hot_code *hot);
/*
 * Gives a finished profile its final names. From version 3 on, static functions that share a name keep a suffix that
 * GCC cuts. Older versions cannot tell them apart, so they are summed, with a warning.
 */
void gcc_profile_settle_names(struct profile *profile, struct warnings *warnings);
