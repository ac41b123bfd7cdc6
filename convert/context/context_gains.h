/*
 * Traces are corrected without regard to callers. This shares each corrected count out among the contexts, as they
 * shared the traced one, so that together they say what a profile without contexts would.
 */
#pragma once

#include "convert/context/unwound.h"

/* Replaces the instructions' gains. What no context has seen goes to its function's hottest. */
void context_gains_apply(struct unwound *unwound, struct hot_code *hot);
