#include "collect/usage.h"

/* Stored: the magic, the start, two u32 counts (intervals, counters), then each interval as in struct usage. */
static const char magic[8] = {'H', 'F', 'U', 'S', 'A', 'G', 'E', '1'};

const char *usage_key(enum usage_counter counter)
{
    static const char *const keys[USAGE_COUNTER_COUNT] = {
        [USAGE_CPU_TIME] = "cpu_nanoseconds",  [USAGE_CONTEXT_SWITCHES] = "context_switches",
        [USAGE_PAGE_FAULTS] = "page_faults",   [USAGE_RESIDENT_BYTES] = "resident_bytes",
        [USAGE_INSTRUCTIONS] = "instructions", [USAGE_CYCLES] = "cycles",
        [USAGE_CACHE_MISSES] = "cache_misses",
    };
    return keys[counter];
}

void usage_add(struct usage *total, const struct usage *more)
{
    if (!more->duration)
        return;
    total->measured = total->duration ? total->measured & more->measured : more->measured;
    total->duration = add_saturating(total->duration, more->duration);
    for (size_t i = 0; i < USAGE_COUNTER_COUNT; i++)
        total->values[i] = i == USAGE_RESIDENT_BYTES ? MAX_OF(total->values[i], more->values[i])
                                                     : add_saturating(total->values[i], more->values[i]);
}

static struct usage part_of(const struct usage *whole, uint64_t duration)
{
    struct usage part = *whole;
    part.duration = duration;
    for (size_t i = 0; i < USAGE_COUNTER_COUNT; i++)
        if (i != USAGE_RESIDENT_BYTES)
            part.values[i] = (uint64_t)((__uint128_t)whole->values[i] * duration / whole->duration);
    return part;
}

struct usage usage_between(const struct usage_series *series, uint64_t from, uint64_t to)
{
    struct usage total = {0};
    uint64_t start = series->start;
    VECTOR_EACH(interval, &series->intervals) {
        uint64_t end = add_saturating(start, interval->duration);
        uint64_t first = MAX_OF(start, from), last = MIN_OF(end, to);
        if (first < last) {
            struct usage part = part_of(interval, last - first);
            usage_add(&total, &part);
        }
        start = end;
    }
    return total;
}

void usage_series_store(const struct usage_series *series, struct buffer *out)
{
    if (!series->intervals.count)
        return;
    buffer_append(out, magic, sizeof magic);
    buffer_u64(out, series->start);
    buffer_u32(out, (uint32_t)series->intervals.count);
    buffer_u32(out, USAGE_COUNTER_COUNT);
    buffer_append(out, series->intervals.items, series->intervals.count * sizeof(struct usage));
}

uint64_t usage_series_stored_size(struct cursor header)
{
    const void *found = cursor_take(&header, sizeof magic);
    if (!found || memcmp(found, magic, sizeof magic) != 0)
        return 0;
    cursor_u64(&header); /* the start */
    uint64_t intervals = cursor_u32(&header), words = 2 + (uint64_t)cursor_u32(&header);
    return add_saturating(USAGE_HEADER_BYTES, multiply_saturating(intervals, words * sizeof(uint64_t)));
}

bool usage_series_load(struct usage_series *series, struct cursor stored)
{
    cursor_take(&stored, sizeof magic);
    series->start = cursor_u64(&stored);
    uint32_t intervals = cursor_u32(&stored), counters = cursor_u32(&stored);
    if (intervals > USAGE_MOST_INTERVALS)
        cursor_fail(&stored);
    for (uint32_t i = 0; i < intervals && !stored.failed; i++) {
        struct usage interval = {.duration = cursor_u64(&stored)};
        interval.measured = cursor_u64(&stored);
        struct cursor values = cursor_slice(&stored, (uint64_t)counters * sizeof(uint64_t));
        for (size_t counter = 0; counter < USAGE_COUNTER_COUNT; counter++)
            interval.values[counter] = cursor_u64(&values);
        if (!interval.duration)
            cursor_fail(&stored);
        VECTOR_PUSH(&series->intervals, interval);
    }
    if (stored.failed)
        usage_series_deinit(series);
    return !stored.failed;
}

void usage_series_deinit(struct usage_series *series)
{
    VECTOR_DEINIT(&series->intervals);
}
