/*
 * Guesses from a trace's addresses which of its loads will miss the CPU's caches.
 *
 * Traces see a thousandth of a program, so a page that is new to them is often warm. A miss is assumed only for a load
 * that has jumped between such pages within one trace, with no stride that a prefetcher could follow. All zeros is
 * ready.
 */
#pragma once

#include "base/macros.h"

enum {
    MISS_PAGE_SHIFT = 12,
    MISS_RECENT_PAGES = 256, /* what the inner caches and the TLB hold */
    /* What the last cache holds. Regions are large so that a few traces learn a working set of some megabytes. */
    MISS_REGION_SHIFT = 18,
    MISS_RECENT_REGIONS = 32,
    MISS_SITE_BITS = 10,
    OUTER_CACHE_CYCLES = 65,
    MEMORY_CYCLES = 530,
    STREAMED_PAGE_CYCLES = 650, /* at some 20 GB a second */
};

/* A load instruction, and its last step to a page that was not recent. */
struct load_site {
    uint64_t place, address, stride;
    uint32_t trace_number, instructions;
    bool scatters;
    bool streams_from_memory; /* in that trace */
};

struct load_cost {
    unsigned latency;  /* cycles beyond a hit in the first cache */
    unsigned transfer; /* cycles for which a prefetched page keeps the memory busy */
};

/* It lasts from trace to trace. Processes share it as they share the caches. */
struct miss_model {
    uint32_t trace_number;
    uint64_t pages[MISS_RECENT_PAGES], regions[MISS_RECENT_REGIONS];
    struct load_site sites[1 << MISS_SITE_BITS];
};

/* Of the load at `place`, when the trace has run so many instructions. */
struct load_cost miss_model_load(struct miss_model *model, uint64_t place, uint64_t address, uint32_t instructions);
/* A prefetch: nothing waits for it, and a later load hits. */
void miss_model_prefetch(struct miss_model *model, uint64_t address);
