/* The feature sections that end a perf.data file: build IDs, event names, and a description of the machine. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "collect/live/sink.h"
#include "collect/usage.h"

/* perf 6.1 refuses longer attrs. */
enum {
    STORED_ATTR_SIZE = 128
};

struct perf_trailer {
    const struct live_event *events;
    size_t event_count;
    string_list command_line;
    const struct usage_series *usage; /* or NULL */
    struct interner seen_files;       /* a mapping's identity and path */
    VECTOR(struct build_id) seen_ids; /* numbered as seen_files */
    struct interner build_ids;        /* finished entries of the section */
};

void stored_attr_append(struct buffer *out, const struct perf_event_attr *attr);

/* Takes the build ID of a newly mapped file now, while its process, and so its view of the file system, is there. */
struct build_id perf_trailer_note(struct perf_trailer *trailer, const struct mmap2_record *mapping, const char *path);
/* Fills the empty buffer with what belongs at this offset in the file, and returns the header's feature bits. */
uint64_t perf_trailer_append(const struct perf_trailer *trailer, uint64_t offset, struct buffer *out);
void perf_trailer_deinit(struct perf_trailer *trailer);
