/*
 * A wrapper knows which file it compiles, as one line of flags for all cannot. So a file whose static functions have
 * yielded their names (see profile/homes.h) gets a copy of the profile in which they have them.
 */
#pragma once

#include "base/vector.h"

/*
 * Changes a compiler's command, flags and all. If it has several sources, each such file is first compiled alone.
 * `build` is the folder of wrapper.h.
 */
void own_profiles_apply(string_vector *command, bool links, const char *build);
