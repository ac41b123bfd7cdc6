/* From unwound ranges and branches to flat contexts by pseudo probe, by the rules of llvm-profgen. */
#pragma once

#include "binary/code/probes.h"
#include "convert/context/unwound.h"

void context_probes_build(struct profile *profile, const struct hot_code *hot, const struct probes *probes,
                          const struct unwound *unwound);
