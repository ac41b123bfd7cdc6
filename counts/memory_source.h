/* What a memory sample's data source word (perf's data_src) says. A word of 0 says nothing. */
#pragma once

#include "base/macros.h"

enum memory_access {
    ACCESS_UNKNOWN,
    ACCESS_LOAD,
    ACCESS_STORE,
    ACCESS_PREFETCH,
    ACCESS_FETCH, /* of code */
    ACCESS_COUNT,
};

/* Where the data was found, nearest first. */
enum memory_level {
    LEVEL_UNKNOWN,
    LEVEL_L1,
    LEVEL_L1_MISS, /* a miss is all that is known, as of most stores */
    LEVEL_FILL_BUFFER,
    LEVEL_L2,
    LEVEL_L2_MISS,
    LEVEL_L3,
    LEVEL_L3_MISS,
    LEVEL_L4,
    LEVEL_OTHER_CACHE, /* of no stated level; usually another node's */
    LEVEL_RAM,
    LEVEL_PERSISTENT,
    LEVEL_CXL,
    LEVEL_IO,
    LEVEL_UNCACHED,
    LEVEL_COUNT,
};

/* Whether the data came from the NUMA node that ran the code. */
enum memory_locality {
    LOCALITY_UNKNOWN,
    LOCALITY_LOCAL,
    LOCALITY_REMOTE,
    LOCALITY_COUNT,
};

struct memory_source {
    enum memory_access access;
    enum memory_level level;
    enum memory_locality locality;
};

/* Reads the level number of newer kernels, and else the level bits of older ones. */
struct memory_source memory_source_decode(uint64_t data_source);

/* As in "load", "L2" and "remote". They are also JSON values. */
const char *memory_access_name(enum memory_access access);
const char *memory_level_name(enum memory_level level);
const char *memory_locality_name(enum memory_locality locality);
