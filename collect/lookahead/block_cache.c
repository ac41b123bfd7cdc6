#include "collect/lookahead/block_cache.h"

#include "base/map.h"
#include "collect/lookahead/memory_view.h"

#include <string.h>

enum {
    MOST_CACHE_BYTES = 12 << 20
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
    if (count == 0)
        return NULL;
    size_t block_size = sizeof(struct block) + count * sizeof *operations + used;
    struct block *block = arena_alloc(&cache->arena, block_size);
    memcpy(block->operations, operations, count * sizeof *operations);
    block->bytes = memcpy(block->operations + count, code, used);
    block->size = (uint16_t)used;
    block->count = (uint16_t)count;
    cache->size += block_size;
    return block;
}

const struct block *block_cache_find(struct block_cache *cache, const uint8_t *code, size_t size, uint64_t address)
{
    /* Loading a binary elsewhere keeps each instruction's place within its page. */
    uint64_t start = 0;
    memcpy(&start, code, MIN_OF(size, sizeof start));
    struct block **bucket = &cache->buckets[hash_pair(start, address % VIEW_PAGE_SIZE) % BLOCK_BUCKETS];
    for (const struct block *block = *bucket; block; block = block->next) {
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
    bool is_full = cache->size > MOST_CACHE_BYTES;
    if (is_full)
        block_cache_deinit(cache);
    return is_full;
}

void block_cache_deinit(struct block_cache *cache)
{
    arena_deinit(&cache->arena);
    memset(cache, 0, sizeof *cache);
}
