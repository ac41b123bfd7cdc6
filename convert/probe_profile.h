/* From instruction counts to counts by pseudo probe, by the rules of llvm-profgen. */
#pragma once

#include "binary/probes.h"
#include "convert/hot_code.h"
#include "convert/profile.h"

/* The copies of a probe add up. Contexts are not told apart. */
void probe_profile_build(struct profile *profile, const struct hot_code *hot, const struct probes *probes);
