/*
 * What one trace needs in memory, and a pool of those. The pool grows only when all are in use at once, and hands out
 * the one that was used last, which has seen the most code.
 */
#pragma once

#include "collect/lookahead/tracer/stack_capture.h"

#include <pthread.h>

struct workbench {
    struct emulator *emulator;
    struct stack_capture *capture; /* NULL without call chains */
    pid_t tid;                     /* the emulator's memory view reads through this */
    size_t tended_size;            /* of its decoded code, when the main thread last had it */
};

struct workbench_pool {
    pthread_mutex_t lock;
    VECTOR(struct workbench *) idle;
    size_t count, lent, most;
    bool call_chains, ran_short;
    int bell; /* an eventfd, readable when the pool wants tending */
};

/* `most` is 0 for no limit. */
void workbench_pool_init(struct workbench_pool *pool, size_t most, bool call_chains);
/* NULL if none is idle. */
struct workbench *workbench_take(struct workbench_pool *pool);
void workbench_give_back(struct workbench_pool *pool, struct workbench *bench);
/* Does what would lengthen a pause: adds a workbench if one was missed, and maps memory for new code. For the main
 * thread. */
void workbench_pool_tend(struct workbench_pool *pool);
void workbench_pool_deinit(struct workbench_pool *pool);
