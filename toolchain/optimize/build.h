/* Runs the user's build so that its compilers get our flags, whatever it makes of CFLAGS. */
#pragma once

#include "toolchain/optimize/workspace.h"

/* Real paths. All zeros is empty. */
struct build_sources {
    string_vector compiled;     /* with the flags */
    string_vector own_profiles; /* with a profile of their own */
};

enum build_purpose {
    BUILD_TRAINING,
    BUILD_PLAIN,
    BUILD_RELEASE, /* the only one that takes a profile */
};

/* Fails, with the reason, unless the flags reached a compiler and the program is new. */
MUST_USE struct error *build_program(struct workspace *work, enum build_purpose purpose, const char *profile,
                                     struct build_sources *sources);
void build_sources_deinit(struct build_sources *sources);
/* Adds the usual reasons why a build leaves files without the flags. Returns the error. */
struct error *build_advise(struct error *error);
