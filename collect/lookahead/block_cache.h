/*
 * Decoded runs of straight-line code, found by their bytes and not by their address. Changed or remapped code therefore
 * never matches a stale entry, and processes share entries whatever their layout. All zeros is empty.
 */
#pragma once

#include "collect/lookahead/operation.h"

enum {
    BLOCK_MOST_OPERATIONS = 32,
    BLOCK_BUCKETS = 1 << 15,
    BLOCK_CACHE_BYTES = 12 << 20,
};

struct block {
    struct block *next; /* in its bucket */
    const uint8_t *bytes;
    uint16_t size, count;
    bool is_explored; /* what can follow it has been decoded too */
    struct operation operations[];
};

struct block_cache {
    struct block *buckets[BLOCK_BUCKETS];
    size_t size; /* bytes in use */
    _Alignas(8) uint8_t storage[BLOCK_CACHE_BYTES];
};

/* The block that starts at `code` and lies within `size` bytes. NULL if not even one instruction does, or the cache is
 * full. */
struct block *block_cache_find(struct block_cache *cache, const uint8_t *code, size_t size, uint64_t address);
/* A large program's blocks leave the CPU's caches between traces. This overlaps the misses of a typical one. */
static inline void block_prefetch(const struct block *block)
{
    for (uintptr_t offset = 0; offset < 512; offset += 64)
        __builtin_prefetch((const void *)((uintptr_t)block + offset));
}

/* Empties the cache if it has grown past its limit, and says whether it did. Call it between traces. */
bool block_cache_trim(struct block_cache *cache);
