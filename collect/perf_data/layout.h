/* The numbers of the perf.data format that the kernel's header lacks, or has only in newer versions. */
#pragma once

#include "base/macros.h"

#include <linux/perf_event.h>

enum {
    PIPE_HEADER_BYTES = 16,
    RECORD_MOST_BYTES = 1 << 16,
};

struct file_section {
    uint64_t offset, size;
};

/* Records that the recorder writes, not the kernel. They have no time. */
enum tool_record_type {
    TOOL_RECORD_FIRST = 64,
    TOOL_RECORD_ATTR = 64,
    TOOL_RECORD_TRACING_DATA = 66,
    TOOL_RECORD_BUILD_ID = 67,
    TOOL_RECORD_FINISHED_ROUND = 68,
    TOOL_RECORD_AUXTRACE = 71,
    TOOL_RECORD_EVENT_UPDATE = 78,
    TOOL_RECORD_FEATURE = 80,
    TOOL_RECORD_COMPRESSED = 81,
    TOOL_RECORD_COMPRESSED2 = 83,
    TOOL_RECORD_SIMPLEPERF_EVENT_ID = 32774,
};

enum feature_number {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_DESCRIPTION = 8,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_DESCRIPTIONS = 12,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_DIRECTORY = 24,
    FEATURE_CPU_PMU_CAPABILITIES = 28,
    FEATURE_HYBRID_TOPOLOGY = 30,
    FEATURE_PMU_CAPABILITIES = 31,
};

enum {
    EVENT_UPDATE_NAME = 2,
    MISC_BUILD_ID_HAS_SIZE = 1 << 15,
    MISC_LOST_BY_FILTER = 1 << 15,
    READ_FORMAT_LOST = 1 << 4,
    BRANCH_FILTER_HW_INDEX = 1 << 17,
    BRANCH_FILTER_COUNTERS = 1 << 19,
};

/*
 * Our recorder keeps the data size up to date, because perf reads nothing if it is 0. Until the file is finished, it
 * puts this ("UNFINISH") as the offset of the event types, a section that is long unused.
 */
#define UNFINISHED_FILE_MARK UINT64_C(0x4853494e49464e55)
