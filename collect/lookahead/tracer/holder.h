/*
 * The thread that is pinned to one CPU. A tick there wakes it, and it takes the CPU before the target runs another
 * instruction. The target is merely runnable meanwhile, so it runs on by itself if this thread blocks, stops or dies.
 */
#pragma once

#include "collect/lookahead/tracer/crew.h"
#include "collect/lookahead/tracer/lane.h"

struct holder {
    struct crew *crew;
    struct thread thread;
    bool is_real_time;
    bool target_has_ended; /* atomic */

    struct lane lane;
    /* Under the lane's lock. */
    bool is_barred; /* from its CPU */
    bool is_behind; /* a trace has been put off */
    double owed;    /* the ticks that no trace or timer sample stands for yet */
    finding_vector findings;
};

void holder_init(struct holder *holder, struct crew *crew, struct samplers *samplers, size_t index);
/* Once all holders are initialized. */
MUST_USE struct error *holder_start(struct holder *holder);
/* Appends what has gathered. Unless the holder has ended, a tick that it may still hold is left to it. */
MUST_USE struct error *holder_collect(struct holder *holder, struct harvest *harvest);
void holder_deinit(struct holder *holder);
