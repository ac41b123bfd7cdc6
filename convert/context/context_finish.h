/* From a profile for every calling context to what a compiler is given, by the rules of llvm-profgen 19. */
#pragma once

#include "binary/code/probes.h"
#include "convert/flow/hot_code.h"
#include "profile/profile.h"

/* Zero is the default. */
struct context_options {
    bool flat;       /* keep the contexts as they are: no pre-inliner, and no nesting */
    bool merge_cold; /* with `flat`: contexts that are not hot join their function's own profile */
    bool corrects;   /* llvm-profgen's counts of lines */
};

/* Takes a profile with CONTEXTS_FLAT, made from `hot`, and replaces it. `probes` is NULL for a line profile. */
void context_profile_finish(struct profile *profile, const struct hot_code *hot, const struct probes *probes,
                            const struct context_options *options);
