/* Works out the frame of x86-64 code that has no unwind rules, by following its instructions to where it is left. */
#pragma once

#include "binary/unwind/stack_effect.h"

enum frame_kind {
    FRAME_UNKNOWN,
    FRAME_POINTER,     /* it has a frame pointer */
    FRAME_SIZED,       /* it ends at a known distance from the stack pointer */
    FRAME_INTERPRETED, /* HotSpot's: it has a frame pointer, and the caller's stack pointer just below that */
};

enum {
    FRAME_POINTER_KEPT = -1,
    FRAME_POINTER_LOST = -2,
};

/* Distances are from the stack pointer. */
struct frame_shape {
    enum frame_kind kind;
    int32_t size;        /* up to and with the return address */
    int32_t saved_frame; /* where the caller's frame pointer is, or one of the two above */
    bool is_strict;      /* code of its kind need not have a frame pointer, so a stack that assumes one is in doubt */
};

enum frame_moment {
    FRAME_INTERRUPTED,
    FRAME_CALLING,         /* the address is a return address */
    FRAME_BEFORE_ANY_CALL, /* interrupted, and only paths without a call are followed */
};

struct frame_shape frame_shape_trace(struct memory_reader code, uint64_t address, enum frame_moment moment);
