/*
 * How clang finds a function in a profile. Left alone, it ends the name at its first dot, and so misses OpenMP bodies
 * and the versions of a function. Where that gives several functions one name, it also skips the rightful one, unless
 * that happens to come last in a hash table. `flags` prevents both, and `check` has to know.
 */
#pragma once

#include "profile/profile.h"

#include <string.h>

/* A function with this attribute keeps its dots. */
#define LOOK_UP_ATTRIBUTE "sample-profile-suffix-elision-policy"
#define LOOK_UP_WHOLE_NAME "selected"
/* With this option no function is skipped. It takes indirect calls out of the order of loading, so it is not the rule.
 */
#define LOOK_UP_SKIP_NONE "-use-profiled-call-graph=false"

/* These releases name a helper after each coroutine, and no flag can give it the attribute. */
static inline bool look_up_skips_coroutines(unsigned clang_release)
{
    return clang_release >= 19 && clang_release < 22;
}

/* Coroutines have ordinary names, but each is resumed through a handle. */
static inline bool look_up_sees_coroutines(const struct profile *profile)
{
    VECTOR_EACH(name, &profile->names.entries)
        if (strstr(name->bytes, "16coroutine_handleI"))
            return true;
    return false;
}
