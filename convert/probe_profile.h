/* From instruction counts to counts by pseudo probe, by the rules of llvm-profgen. */
#pragma once

#include "binary/probes.h"
#include "convert/hot_code.h"
#include "convert/profile.h"

/*
 * Reads the probes of all of the hot code's functions, and marks the graphs that have none.
 * Call probes_deinit() even after a failure.
 */
MUST_USE struct error *hot_code_read_probes(struct hot_code *hot, struct probes *probes, struct warnings *warnings);
/* The copies of a probe add up. Contexts are not told apart. */
void probe_profile_build(struct profile *profile, const struct hot_code *hot, const struct probes *probes);
