/* The exact counts of the built-in workload. */
#pragma once

#include "base/vector.h"

struct true_line {
    const char *function;
    uint32_t offset; /* from the function's first line */
    uint64_t count;
    bool counts_calls; /* it is the first of a function that another of them calls */
};

typedef VECTOR(struct true_line) true_lines;

/* Runs one pass with counters. Lines that never run are not listed. */
true_lines truth_count(void);
