/* What `hotfeed flags` learns from the profile that it is given. */
#pragma once

#include "profile/profile.h"
#include "toolchain/compiler.h"

struct profile_traits {
    enum profile_kind kind;
    bool is_text; /* which cannot tell the compiler that it is flow-sensitive */
    bool is_partial, has_coroutines;
    bool has_unique_names; /* of static functions, which the next build must then give them too */
};

/* Fails, with the remedy, unless the file is a sound profile that this compiler reads as it is stored. */
MUST_USE struct error *profile_traits_read(const char *path, const struct compiler *compiler, struct profile *profile,
                                           struct profile_traits *traits);
