/*
 * Cuts a stream of bytes into records. The bytes go straight into counted chunks, so a record can wait for its turn
 * in time order where it lies, without a copy.
 */
#pragma once

#include "collect/perf_data/layout.h"

enum {
    CHUNK_BYTES = 4 * RECORD_MOST_BYTES
};

struct chunk {
    size_t users;
    struct chunk *next_spare;
    uint8_t bytes[CHUNK_BYTES];
};

/* All zeros is an empty pool. */
struct chunk_pool {
    struct chunk *spare;
    size_t bytes_in_use;
};

static inline void chunk_hold(struct chunk *chunk)
{
    chunk->users++;
}

/* Accepts NULL. */
void chunk_release(struct chunk_pool *pool, struct chunk *chunk);
/* Every chunk must have been released. */
void chunk_pool_deinit(struct chunk_pool *pool);

/* Set `pool`, and leave the rest zero. Release `chunk` at the end. */
struct splitter {
    struct chunk_pool *pool;
    struct chunk *chunk;
    size_t start, end; /* of the unread bytes */
    uint64_t to_skip;  /* data that follows a record without being part of it */
    bool damaged;      /* a record's size is impossible, so the next one cannot be found */
};

/* The next whole record, not always aligned, or NULL. It lies in splitter->chunk: hold that to keep it. */
const uint8_t *splitter_next(struct splitter *splitter, struct perf_event_header *header);
/* Where to put more bytes after splitter_next() gave NULL. Add their number to `end`. */
uint8_t *splitter_room(struct splitter *splitter, size_t *size);
bool splitter_is_inside_record(const struct splitter *splitter);
