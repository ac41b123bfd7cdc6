/* Runs the user's build so that its compilers get our flags, whatever it makes of CFLAGS. */
#pragma once

#include "toolchain/optimize/workspace.h"

/*
 * Builds for profiling or, given a profile, for release. Fails, with the reason, unless the flags reached a compiler
 * and the program is new. Gives the real paths of the sources that got them.
 */
MUST_USE struct error *build_program(struct workspace *work, const char *profile, string_vector *compiled);
/* Adds the usual reasons why a build leaves files without the flags. Returns the error. */
struct error *build_advise(struct error *error);
