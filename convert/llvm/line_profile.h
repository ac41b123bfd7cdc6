/* From instruction counts to counts by source line, by the rules of llvm-profgen. */
#pragma once

#include "convert/flow/hot_code.h"
#include "profile/profile.h"

/*
 * The profile must be empty, with its kind set: a line takes the largest count of its instructions, not their sum.
 * For `unrotates_loops`, see rotated_loops.h.
 */
void line_profile_build(struct profile *profile, const struct hot_code *hot, bool unrotates_loops);
/* Where a line of a frame lies in a profile of this kind. */
struct location line_profile_location(const struct profile *profile, const struct source_frame *frame, uint32_t line,
                                      uint32_t discriminator);
