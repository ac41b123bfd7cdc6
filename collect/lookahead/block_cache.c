#include "collect/lookahead/block_cache.h"

#include "base/map.h"
#include "collect/lookahead/memory_view.h"

#include <string.h>

enum {
    /* More than one trace can decode before its time is up. */
    ROOM_FOR_A_TRACE = 2 << 20
};

static struct block *decode_block(struct block_cache *cache, const uint8_t *code, size_t size)
{
    struct operation operations[BLOCK_MOST_OPERATIONS];
    size_t count = 0, used = 0;
    while (count < BLOCK_MOST_OPERATIONS && operation_decode(&operations[count], code + used, size - used)) {
        used += operations[count].length;
        if (operations[count++].ends_block)
            break;
    }
    size_t block_size = (sizeof(struct block) + count * sizeof *operations + used + 7) & ~(size_t)7;
    if (count == 0 || block_size > BLOCK_CACHE_BYTES - cache->size)
        return NULL;
    struct block *block = (struct block *)(cache->storage + cache->size);
    block->is_explored = false;
    memcpy(block->operations, operations, count * sizeof *operations);
    block->bytes = memcpy(block->operations + count, code, used);
    block->size = (uint16_t)used;
    block->count = (uint16_t)count;
    cache->size += block_size;
    return block;
}

struct block *block_cache_find(struct block_cache *cache, const uint8_t *code, size_t size, uint64_t address)
{
    /* Loading a binary elsewhere keeps each instruction's place within its page. */
    uint64_t start = 0;
    memcpy(&start, code, MIN_OF(size, sizeof start));
    struct block **bucket = &cache->buckets[hash_pair(start, address % VIEW_PAGE_SIZE) % BLOCK_BUCKETS];
    for (struct block *block = *bucket; block; block = block->next) {
        block_prefetch(block);
        if (block->size <= size && memcmp(block->bytes, code, block->size) == 0)
            return block;
    }
    struct block *block = decode_block(cache, code, size);
    if (block) {
        block->next = *bucket;
        *bucket = block;
    }
    return block;
}

bool block_cache_trim(struct block_cache *cache)
{
    bool is_full = cache->size > BLOCK_CACHE_BYTES - ROOM_FOR_A_TRACE;
    if (is_full)
        memset(cache, 0, offsetof(struct block_cache, storage));
    return is_full;
}
