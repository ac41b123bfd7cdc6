/*
 * Each profile gives the plain name of static namesakes to its own hottest (see homes.h), so the inputs of a sum may
 * mean different functions by one name. This renames each input's functions to what the sum calls them. A keeper's file
 * is known from the source marks; without those, it is the function whose lines and calls it resembles most.
 */
#pragma once

#include "profile/profile.h"

struct outlines;

struct namesake {
    const char *name;        /* in its profile, or in the sum */
    const char *home, *path; /* either may be NULL */
    uint64_t program;        /* a hash of its profile's program marks, or 0 */
    u64_vector text;         /* the hashes of its lines, sorted */
    const char *inner_path;  /* below the folder in which its profile was made, or NULL */
};

struct namesakes {
    uint64_t plain, unused_key; /* interned */
    VECTOR(struct namesake) list;
    bool was_renamed;
};

typedef MAP(struct namesakes) namesake_groups;

/* The functions of the sum. All zeros is empty. */
struct keepers {
    struct interner texts;
    namesake_groups groups;
};

/* Call it on each input, before that is added to `sum`. The outlines, if any, show namesakes that have no counts. */
void keepers_adapt(struct keepers *keepers, struct profile *input, const struct profile *sum,
                   const struct outlines *outlines);
/* Where the inputs disagreed, gives the name to the hottest of the finished sum, or to none. */
void keepers_settle(struct keepers *keepers, struct profile *sum);
void keepers_deinit(struct keepers *keepers);
