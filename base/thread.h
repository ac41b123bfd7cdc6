/* Threads that work in the background. */
#pragma once

#include <pthread.h>

/* The thread blocks all signals, so that they go to the thread that watches for them. Returns 0 or an errno. */
int thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *context);
