/* A loop over threads. */
#pragma once

#include "base/error.h"

typedef struct error *parallel_body(void *context, size_t index, size_t worker);

/* How many workers `jobs` stands for: itself, or for 0 the number of CPUs that this process may use. */
size_t parallel_workers(size_t jobs);

/*
 * Runs body for each index below count, with worker below parallel_workers(jobs). Returns the error of the lowest
 * index that failed, so that the result does not depend on the number of workers.
 */
MUST_USE struct error *parallel_for(size_t count, size_t jobs, parallel_body *body, void *context);
