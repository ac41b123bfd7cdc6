/* The counter series: what a recorded target used of the machine, second by second. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Recordings store them in this order, so new ones go last. */
enum usage_counter {
    USAGE_CPU_TIME, /* nanoseconds */
    USAGE_CONTEXT_SWITCHES,
    USAGE_PAGE_FAULTS,
    USAGE_RESIDENT_BYTES, /* a level and not a sum: that at an interval's end, and of several intervals the highest */
    USAGE_INSTRUCTIONS,   /* these three need a PMU, and count user mode */
    USAGE_CYCLES,
    USAGE_CACHE_MISSES,
    USAGE_COUNTER_COUNT,
};

enum {
    /* A longer series has longer intervals. */
    USAGE_MOST_INTERVALS = 1 << 14
};

/* One interval, or the total of several. All zeros is nothing. */
struct usage {
    uint64_t duration; /* nanoseconds */
    uint64_t measured; /* a bit for each counter that has a value */
    uint64_t values[USAGE_COUNTER_COUNT];
};

/* All zeros is empty. */
struct usage_series {
    uint64_t start;                 /* on the clock of the samples */
    VECTOR(struct usage) intervals; /* without gaps; the last is partial */
};

static inline bool usage_has(const struct usage *usage, enum usage_counter counter)
{
    return usage->measured >> counter & 1;
}

/* For JSON, as "context_switches". */
const char *usage_key(enum usage_counter counter);
/* A counter stays measured only if both have it. */
void usage_add(struct usage *total, const struct usage *more);
/* The total between two times on the clock of the samples. An interval that is partly inside counts in proportion. */
struct usage usage_between(const struct usage_series *series, uint64_t from, uint64_t to);

/*
 * In perf.data the series follows the table of feature sections, where no entry points, so other readers never see it.
 * An empty series is not stored.
 */
void usage_series_store(const struct usage_series *series, struct buffer *out);
enum {
    USAGE_HEADER_BYTES = 24
};
/* From its first USAGE_HEADER_BYTES, the size of a stored series; 0 if these bytes start none. */
uint64_t usage_series_stored_size(struct cursor header);
/* Leaves the series empty and returns false if the bytes are damaged. */
bool usage_series_load(struct usage_series *series, struct cursor stored);
void usage_series_deinit(struct usage_series *series);
