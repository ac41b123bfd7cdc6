#include "collect/perf_data/splitter.h"

#include "base/memory.h"

#include <string.h>

static struct chunk *chunk_acquire(struct chunk_pool *pool)
{
    struct chunk *chunk = pool->spare;
    if (chunk)
        pool->spare = chunk->next_spare;
    else
        chunk = memory_resize(NULL, 1, sizeof *chunk);
    chunk->users = 1;
    pool->bytes_in_use += CHUNK_BYTES;
    return chunk;
}

void chunk_release(struct chunk_pool *pool, struct chunk *chunk)
{
    if (!chunk || --chunk->users)
        return;
    chunk->next_spare = pool->spare;
    pool->spare = chunk;
    pool->bytes_in_use -= CHUNK_BYTES;
}

void chunk_pool_deinit(struct chunk_pool *pool)
{
    while (pool->spare) {
        struct chunk *chunk = pool->spare;
        pool->spare = chunk->next_spare;
        free(chunk);
    }
}

const uint8_t *splitter_next(struct splitter *splitter, struct perf_event_header *header)
{
    size_t skipped = MIN_OF(splitter->to_skip, splitter->end - splitter->start);
    splitter->to_skip -= skipped;
    splitter->start += skipped;

    size_t unread = splitter->end - splitter->start;
    if (unread < sizeof *header)
        return NULL;
    const uint8_t *bytes = splitter->chunk->bytes + splitter->start;
    memcpy(header, bytes, sizeof *header);
    splitter->damaged = header->size < sizeof *header;
    if (splitter->damaged || header->size > unread)
        return NULL;
    splitter->start += header->size;
    return bytes;
}

uint8_t *splitter_room(struct splitter *splitter, size_t *size)
{
    if (!splitter->chunk || splitter->end == CHUNK_BYTES) {
        struct chunk *fresh = chunk_acquire(splitter->pool);
        size_t unread = splitter->end - splitter->start;
        if (splitter->chunk)
            memcpy(fresh->bytes, splitter->chunk->bytes + splitter->start, unread);
        chunk_release(splitter->pool, splitter->chunk);
        splitter->chunk = fresh;
        splitter->start = 0;
        splitter->end = unread;
    }
    *size = CHUNK_BYTES - splitter->end;
    return splitter->chunk->bytes + splitter->end;
}

bool splitter_is_inside_record(const struct splitter *splitter)
{
    return splitter->start < splitter->end || splitter->to_skip;
}
