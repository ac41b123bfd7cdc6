/*
 * Mends call chains that were found by frame pointers, as perf's are. Such a chain skips the caller of each function
 * that has no frame, or has none yet.
 */
#pragma once

#include "convert/context/unwound.h"

typedef VECTOR(struct site_branch) site_branches;

struct frame_start {
    uint64_t graph, unused_key;
    uint64_t address; /* of the instruction that sets the frame pointer, or UINT64_MAX */
};

/* Set the first two; the rest starts as zeros. */
struct chain_mender {
    const struct binary *binary;
    struct unwound *unwound;
    MAP(struct frame_start) starts;
    u64_vector returned, mended;
};

/*
 * `calls` are the chain's, innermost first. Adds those that the branch stack shows to be open, and ends the chain where
 * a caller may be missing. Returns false in that case.
 */
bool chain_mend(struct chain_mender *mender, uint32_t leaf, const site_branches *branches, u64_vector *calls);
/* Whether each function in the chain sets up a frame somewhere. */
bool chain_has_frames(struct chain_mender *mender, uint32_t leaf, const u64_vector *calls);
void chain_mender_deinit(struct chain_mender *mender);
