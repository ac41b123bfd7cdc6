/* From unwound ranges and branches to flat contexts by source line, by the rules of llvm-profgen. */
#pragma once

#include "convert/context/unwound.h"

/* The profile must be empty but for its kind. Releases the ranges, before the lines take their room. */
void context_lines_build(struct profile *profile, const struct hot_code *hot, struct unwound *unwound);
