#include "counts/memory_source.h"

#include <linux/perf_event.h>

/* Older headers lack these. */
enum {
    LEVEL_NUMBER_SHIFT = 33,
    REMOTE_SHIFT = 37,
    HOPS_SHIFT = 43,
    HOPS_SAME_NODE = 1,
};

enum {
    REMOTE_RAM = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2,
    REMOTE_CACHE = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
};

static enum memory_access access_of(uint64_t operation)
{
    return operation & PERF_MEM_OP_LOAD     ? ACCESS_LOAD
           : operation & PERF_MEM_OP_STORE  ? ACCESS_STORE
           : operation & PERF_MEM_OP_PFETCH ? ACCESS_PREFETCH
           : operation & PERF_MEM_OP_EXEC   ? ACCESS_FETCH
                                            : ACCESS_UNKNOWN;
}

static enum memory_level level_of_number(uint64_t number)
{
    /* 5 is L2's own fill buffer, and 6 a cache on the memory's side. */
    static const enum memory_level levels[16] = {
        [1] = LEVEL_L1,          [2] = LEVEL_L2,           [3] = LEVEL_L3,           [4] = LEVEL_L4,
        [5] = LEVEL_FILL_BUFFER, [6] = LEVEL_OTHER_CACHE,  [8] = LEVEL_UNCACHED,     [9] = LEVEL_CXL,
        [10] = LEVEL_IO,         [11] = LEVEL_OTHER_CACHE, [12] = LEVEL_FILL_BUFFER, [13] = LEVEL_RAM,
        [14] = LEVEL_PERSISTENT,
    };
    return levels[number % COUNT_OF(levels)];
}

/* Of several bits, the farthest counts. */
static enum memory_level level_of_bits(uint64_t bits)
{
    static const struct {
        uint64_t bits;
        enum memory_level level;
    } levels[] = {
        {PERF_MEM_LVL_UNC, LEVEL_UNCACHED},
        {PERF_MEM_LVL_IO, LEVEL_IO},
        {PERF_MEM_LVL_LOC_RAM | REMOTE_RAM, LEVEL_RAM},
        {REMOTE_CACHE, LEVEL_OTHER_CACHE},
        {PERF_MEM_LVL_L3, LEVEL_L3},
        {PERF_MEM_LVL_L2, LEVEL_L2},
        {PERF_MEM_LVL_LFB, LEVEL_FILL_BUFFER},
        {PERF_MEM_LVL_L1, LEVEL_L1},
    };
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (bits & levels[i].bits)
            return levels[i].level;
    return LEVEL_UNKNOWN;
}

static enum memory_level miss_of(enum memory_level level)
{
    return level == LEVEL_L1   ? LEVEL_L1_MISS
           : level == LEVEL_L2 ? LEVEL_L2_MISS
           : level == LEVEL_L3 ? LEVEL_L3_MISS
                               : level;
}

struct memory_source memory_source_decode(uint64_t data_source)
{
    uint64_t bits = data_source >> PERF_MEM_LVL_SHIFT & 0x3fff, hops = data_source >> HOPS_SHIFT & 7;
    enum memory_level numbered = level_of_number(data_source >> LEVEL_NUMBER_SHIFT);
    enum memory_level found = numbered != LEVEL_UNKNOWN ? numbered : level_of_bits(bits);
    bool missed = bits & PERF_MEM_LVL_MISS && !(bits & PERF_MEM_LVL_HIT);
    struct memory_source source = {.access = access_of(data_source), .level = missed ? miss_of(found) : found};

    /* AMD and POWER also call the cache of another core on the same node remote. */
    bool is_remote = data_source >> REMOTE_SHIFT & 1 || bits & (REMOTE_RAM | REMOTE_CACHE);
    if (is_remote && hops != HOPS_SAME_NODE)
        source.locality = LOCALITY_REMOTE;
    else if (found != LEVEL_UNKNOWN && found != LEVEL_IO && found != LEVEL_UNCACHED && source.level == found)
        source.locality = LOCALITY_LOCAL;
    return source;
}

const char *memory_access_name(enum memory_access access)
{
    static const char *const names[ACCESS_COUNT] = {"unknown", "load", "store", "prefetch", "fetch"};
    return names[access];
}

const char *memory_level_name(enum memory_level level)
{
    static const char *const names[LEVEL_COUNT] = {
        "unknown", "L1",          "L1 miss", "LFB",  "L2",  "L2 miss", "L3",       "L3 miss",
        "L4",      "other cache", "RAM",     "PMEM", "CXL", "I/O",     "uncached",
    };
    return names[level];
}

const char *memory_locality_name(enum memory_locality locality)
{
    static const char *const names[LOCALITY_COUNT] = {"unknown", "local", "remote"};
    return names[locality];
}
