/* Where a recording was made, and what its target used there. */
#pragma once

#include "base/arena.h"
#include "collect/recording.h"

struct sample_filter;

/* Strings are NULL if unknown. */
struct fingerprint {
    const char *architecture, *cpu, *kernel, *host, *command_line;
    struct usage usage; /* of the whole target; all zeros if the recording has no counter series */
};

/* Borrows the strings. Of the filter, which may be NULL, only the time range applies. */
struct fingerprint fingerprint_of(const struct recording_info *info, const struct sample_filter *filter);
struct fingerprint fingerprint_copy(const struct fingerprint *original, struct arena *arena);

enum {
    FINGERPRINT_SET_MOST = 64
};

/*
 * Fingerprints without command lines, sorted, with one for each machine. When there are too many it forgets the hosts,
 * then the kernels, the CPUs and the architectures, but never their usage. All zeros is empty.
 */
struct fingerprint_set {
    VECTOR(struct fingerprint) list;
    size_t forgotten; /* how many of those four */
    struct arena arena;
};

void fingerprint_set_add(struct fingerprint_set *set, struct fingerprint fingerprint);
void fingerprint_set_deinit(struct fingerprint_set *set);
