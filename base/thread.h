/* Threads that work in the background. */
#pragma once

#include "base/macros.h"

#include <pthread.h>

/* All zeros has not started. */
struct thread {
    pthread_t handle;
    bool runs;
};

/* The thread blocks all signals, so that they go to the thread that watches for them. Returns 0 or an errno. */
int thread_start_without_signals(struct thread *thread, void *(*run)(void *), void *context);
/* Does nothing unless it runs. */
void thread_join(struct thread *thread);

/* Whoever has the lock runs with the priority of those that wait for it. */
void thread_lock_init(pthread_mutex_t *lock);

static inline pthread_mutex_t *thread_lock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    return lock;
}

static inline void thread_unlock_at(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Until the end of the block. */
#define HOLD_LOCK(lock) CLEANUP(thread_unlock_at) __attribute__((unused)) pthread_mutex_t *held_lock = thread_lock(lock)
