/* From a profile for every calling context to what a compiler is given, by the rules of llvm-profgen 19. */
#pragma once

#include "convert/hot_code.h"
#include "convert/profile.h"

/* Zero is the default. */
struct context_options {
    bool flat; /* keep the contexts as they are: no pre-inliner, and no nesting */
};

/* Takes a profile with CONTEXTS_FLAT, made from `hot`, and replaces it. */
MUST_USE struct error *context_profile_finish(struct profile *profile, const struct hot_code *hot,
                                              const struct context_options *options);
