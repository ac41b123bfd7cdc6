/*
 * Finds the threads that were blocked before the events were opened, and so have no context switch to show for it.
 * /proc gives their address and stack pointer, so they are neither stopped nor woken.
 */
#pragma once

#include "collect/live/blocked_time.h"
#include "collect/live/samplers.h"

/* Call it as soon as the samplers are on. The waits count from then. */
void blocked_threads_find(const struct samplers *samplers, const struct target *target, struct blocked_time *blocked,
                          struct warnings *warnings);
