/*
 * Samples young threads. A thread's inherited clock first ticks after a whole period, so short threads would never be
 * seen, and short processes always at the same points. Once a period, at a random moment, the scout looks at which
 * threads are running, and gives each young one a fuse: an event that ticks once, almost at once, into that CPU's ring.
 * Where not every tick wakes a holder, the scout is as sparing while it finds no young threads.
 */
#pragma once

#include "collect/lookahead/tracer/lane.h"

struct fuse {
    int descriptor;
    pid_t tid;
    uint64_t lit_time;
};

struct scout {
    struct crew *crew;
    struct thread thread;
    VECTOR(struct fuse) fuses;
    size_t empty_looks; /* since it last found a young thread */
    size_t owed;        /* fuses whose thread ended or moved first, and which other young threads are to get */
};

MUST_USE struct error *scout_start(struct scout *scout, struct crew *crew);
