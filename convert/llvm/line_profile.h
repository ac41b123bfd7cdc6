/* From instruction counts to counts by source line, by the rules of llvm-profgen. */
#pragma once

#include "convert/flow/hot_code.h"
#include "profile/profile.h"

/*
 * The profile must be empty, with its kind set. A line takes the largest count of its instructions. `corrects` undoes
 * what the optimizer did to lines, and needs the blocks: see line_copies.h and rotated_loops.h.
 */
void line_profile_build(struct profile *profile, const struct hot_code *hot, bool corrects);
/* Where a line of a frame lies in a profile of this kind. */
struct location line_profile_location(const struct profile *profile, const struct source_frame *frame, uint32_t line,
                                      uint32_t discriminator);
