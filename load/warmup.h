/* --skip-warmup: a first pass over an input, which finds where its steady state begins. */
#pragma once

#include "base/listener.h"
#include "collect/recording.h"

/* A pipe is an error, since it cannot be read again. */
MUST_USE struct error *warmup_check_path(const char *path);
/* Reads the recording to its end, and tells what is to be dropped, or why nothing is. */
MUST_USE struct error *warmup_find(struct recording *recording, const char *name, const struct listener *listener,
                                   struct warnings *warnings, double *seconds);
