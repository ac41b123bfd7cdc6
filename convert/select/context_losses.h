/* The samples whose calling contexts could not be told. */
#pragma once

#include "base/macros.h"

enum context_loss {
    CONTEXT_NO_CHAIN,
    CONTEXT_FRAME_UNFINISHED,
    CONTEXT_DISAGREEMENT,
    CONTEXT_BROKEN_STACK, /* from here on, the samples still count */
    CONTEXT_NO_FRAME,
    CONTEXT_LOSS_COUNT,
};

struct context_losses {
    uint64_t samples; /* all whose branch stacks touch the binary, lost or not */
    uint64_t lost[CONTEXT_LOSS_COUNT];
};

/* Completes "12% of samples ...". */
static inline const char *context_loss_reason(enum context_loss loss)
{
    static const char *const reasons[CONTEXT_LOSS_COUNT] = {
        [CONTEXT_NO_CHAIN] = "have no call chain",
        [CONTEXT_FRAME_UNFINISHED] = "fell in a prologue or an epilogue, which llvm-profgen leaves out",
        [CONTEXT_DISAGREEMENT] = "have a call chain and a branch stack that end in different functions",
        [CONTEXT_BROKEN_STACK] = "have a gap in the branch stack; what is older counts without callers",
        [CONTEXT_NO_FRAME] = "lack outer callers, for want of a frame pointer; 'hotfeed record -g' needs none",
    };
    return reasons[loss];
}
