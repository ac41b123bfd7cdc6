#pragma once

#include "collect/lookahead/cpu_state.h"

/* Names the first register that `computed` calls known and `real` contradicts, in a string to free. Else NULL. */
char *cpu_difference(const struct cpu_state *computed, const struct cpu_state *real, unsigned vector_size);
