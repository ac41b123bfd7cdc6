/* The records of a data section in stored order, with compression undone and trace data passed over. */
#pragma once

#include "base/input.h"
#include "collect/perf_data/splitter.h"

#include <zstd.h>

#define STREAM_SIZE_UNKNOWN UINT64_MAX

enum stream_state {
    STREAM_OPEN,
    STREAM_COMPLETE,
    STREAM_CUT_SHORT,
    STREAM_DAMAGED,
};

struct stored_record {
    struct perf_event_header header;
    const uint8_t *bytes; /* header first, and not always aligned; NULL at the end */
    struct chunk *chunk;  /* hold it to keep the bytes beyond the next call */
};

/* Set `input`, `bytes_left` and both splitters' pool, and leave the rest zero. */
struct record_stream {
    enum stream_state state;
    struct input *input;
    uint64_t bytes_left; /* no more of the input is read */
    struct splitter plain, unpacked;
    ZSTD_DCtx *decoder; /* one for all compressed records, which form a single zstd stream */
    ZSTD_inBuffer packed;
    uint64_t unpacked_bytes;
    bool unpacking;
};

MUST_USE struct error *record_stream_next(struct record_stream *stream, struct stored_record *record);
void record_stream_deinit(struct record_stream *stream);
