/* Where a live session's raw records go: a perf.data file, or a consumer that needs no file. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "collect/perf_data/events.h"

#include <linux/perf_event.h>
#include <string.h>

/* An event as it was opened. Every record ends or begins with one of its ids. */
struct live_event {
    const char *name;
    struct perf_event_attr attr;
    u64_vector ids;
};

MUST_USE struct error *event_table_add_live(struct event_table *table, const struct live_event *event);

/* What ends each record that is no sample. */
struct record_trailer {
    int32_t pid, tid;
    uint64_t time;
};

/* For our own events, which all have TID, TIME, perhaps CPU, and IDENTIFIER. Zeros if the record is too short. */
struct record_trailer record_trailer(const struct perf_event_attr *attr, const struct perf_event_header *record);

/* All calls come from one thread. A sink can stand in front of another, to add events and records of its own. */
struct record_sink {
    void *context;
    /* Once, when recording has really started. The events stay valid as long as the session. */
    struct error *(*begin)(void *context, const struct live_event *events, size_t count);
    /* The record is whole, aligned to 8 bytes, and valid only during the call. */
    struct error *(*record)(void *context, const struct perf_event_header *record);
    /* Every ring has been emptied once: FINISHED_ROUND in perf.data. Comes several times a second. */
    struct error *(*round)(void *context);
};

/* The fixed part of PERF_RECORD_MMAP2, which the path follows. */
struct mmap2_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, offset;
    union {
        struct {
            uint32_t major, minor;
            uint64_t inode, generation;
        };
        struct { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
            uint8_t build_id_size, reserved[3], build_id[20];
        };
    };
    uint32_t protection, flags;
};

/* Its size is 0 if the record holds an inode instead. */
static inline struct build_id mmap2_build_id(const struct mmap2_record *mapping)
{
    bool has_id = mapping->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    return build_id_from(mapping->build_id, has_id ? MIN_OF(mapping->build_id_size, sizeof mapping->build_id) : 0);
}

/* Puts the ID, if there is one, in place of the inode. */
static inline void mmap2_set_build_id(struct mmap2_record *mapping, const struct build_id *id)
{
    if (!id->size)
        return;
    mapping->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    mapping->build_id_size = MIN_OF(id->size, (uint8_t)sizeof mapping->build_id);
    memset(mapping->reserved, 0, sizeof mapping->reserved);
    memcpy(mapping->build_id, id->bytes, sizeof mapping->build_id);
}
