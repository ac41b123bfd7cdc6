/* --skip-warmup: a first pass over an input, which finds where its steady state begins. */
#pragma once

#include "counts/counts.h"

#define WARMUP_OPTION_HELP "Drop what each recording holds before its steady state, as 'hotfeed inspect' shows it."

/* A pipe is an error, since it cannot be read again. */
MUST_USE struct error *warmup_check_path(const char *path);
/* Reads the recording to its end, and says what is to be dropped, or why nothing is. */
MUST_USE struct error *warmup_read(struct recording *recording, const char *name, double *seconds);
/* Both, for a file that holds one recording. */
MUST_USE struct error *warmup_find(const char *path, double *seconds);
/* The second pass: counts_add_recording() without the first seconds. The counts must have a filter, or 0 seconds. */
MUST_USE struct error *warmup_count_after(struct counts *counts, struct recording *recording,
                                          const struct counts_request *request, double seconds);
