/* From instruction counts to counts by pseudo probe, by the rules of llvm-profgen. */
#pragma once

#include "binary/code/probes.h"
#include "convert/flow/hot_code.h"
#include "profile/profile.h"

/* The copies of a probe add up. Contexts are not told apart. */
void probe_profile_build(struct profile *profile, const struct hot_code *hot, const struct probes *probes);
