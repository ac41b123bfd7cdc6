/*
 * Decoded runs of straight-line code, found by their place: a number that the caller makes of a file and an offset, or
 * of an address. A place is only a hint, so each block keeps its bytes. All zeros is empty.
 */
#pragma once

#include "collect/lookahead/shapes.h"
#include "collect/lookahead/steps.h"

enum {
    BLOCK_MOST_OPERATIONS = 32,
    BLOCK_SLOT_BITS = 16,
    BLOCK_CACHE_BYTES = 5 << 20,
};

/* Before it lie the operations that have no step of their own, then what the pace needs. Its bytes follow it. */
struct block {
    uint64_t address, trace_number; /* where and when it last ran */
    struct block *successors[2];    /* the last ones: at its end, and at a branch's target */
    const struct block *later;      /* one that was new to its last trace a little after it */
    uint64_t place;
    uint16_t size;
    uint8_t count, step_count;
    bool calls, returns;
    uint16_t gprs; /* that its steps use */
    struct step steps[];
};

struct block_slot {
    uint32_t tag, offset; /* a tag is never 0 */
};

struct block_cache {
    size_t size, count; /* bytes and slots in use */
    struct block_slot slots[1 << BLOCK_SLOT_BITS];
    struct shapes shapes;
    _Alignas(8) uint8_t storage[BLOCK_CACHE_BYTES];
};

/* The newest block of this place, or NULL. */
struct block *block_cache_find(struct block_cache *cache, uint64_t place);
/* Decodes the block that starts at `code` and lies within `size` bytes. NULL if not even one instruction does, or the
 * cache is full. */
struct block *block_cache_add(struct block_cache *cache, uint64_t place, const uint8_t *code, size_t size);
/* Empties the cache if it has grown past its limit. Call it between traces. */
void block_cache_trim(struct block_cache *cache);

/* The operation at an offset in a block, decoded again. */
void block_decode(struct block_cache *cache, const struct block *block, size_t offset, struct operation *operation);

/* The operation of a STEP_HANDLER. */
static inline const struct operation *block_operation(const struct block *block, const struct step *step)
{
    return (const struct operation *)((const uint8_t *)block + step->displacement);
}

static inline const uint8_t *block_bytes(const struct block *block)
{
    return (const uint8_t *)(block->steps + block->step_count);
}

static inline const struct dependencies *block_needs(const struct block *block)
{
    return (const struct dependencies *)block - block->count;
}

/* A large program's blocks leave the CPU's caches between traces. This overlaps the misses of a typical one. */
static inline void block_prefetch(const struct block *block)
{
#pragma GCC unroll 8
    for (uintptr_t offset = 0; offset < 320; offset += 64)
        __builtin_prefetch((const void *)((uintptr_t)block + offset - 64));
}
