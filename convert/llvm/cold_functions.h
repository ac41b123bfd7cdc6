/* The symbol list, from which clang learns that a function without samples is cold, and not merely new. */
#pragma once

#include "convert/select/subject.h"

/* Every function that the debug info names, as llvm-profgen lists them. It reads all units. */
MUST_USE struct error *cold_functions_list_all(struct profile *profile, const struct conversion *conversion,
                                               const struct selection *selection);
/* The symbols whose code has no samples, inlined or not. It reads no debug info. */
void cold_functions_list_unsampled(struct profile *profile, const struct selection *selection);
