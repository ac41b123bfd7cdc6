#include "collect/lookahead/block_cache.h"

#include <string.h>

enum {
    SLOTS = 1 << BLOCK_SLOT_BITS,
    LARGEST_BLOCK =
        sizeof(struct block) + BLOCK_MOST_OPERATIONS * (sizeof(struct operation) + ZYDIS_MAX_INSTRUCTION_LENGTH),
    /* More than one trace can decode before its time is up. */
    ROOM_FOR_A_TRACE = 2 << 20
};

static struct block *block_in(struct block_cache *cache, const struct block_slot *slot)
{
    return (struct block *)(cache->storage + slot->offset);
}

/* The slot that holds the place, or else the free one for it. */
static struct block_slot *find_slot(struct block_cache *cache, uint64_t place, uint32_t *tag)
{
    uint64_t hash = place * 0x9e3779b97f4a7c15;
    *tag = (uint32_t)(hash >> 16) | 1;
    for (size_t index = hash >> (64 - BLOCK_SLOT_BITS);; index = (index + 1) % SLOTS) {
        struct block_slot *slot = &cache->slots[index];
        if (!slot->tag || slot->tag == *tag)
            return slot;
    }
}

struct block *block_cache_find(struct block_cache *cache, uint64_t place)
{
    uint32_t tag;
    const struct block_slot *slot = find_slot(cache, place, &tag);
    if (!slot->tag)
        return NULL;
    struct block *block = block_in(cache, slot);
    block_prefetch(block);
    return block->place == place ? block : NULL;
}

struct block *block_cache_add(struct block_cache *cache, uint64_t place, const uint8_t *code, size_t size)
{
    if (cache->size > BLOCK_CACHE_BYTES - LARGEST_BLOCK || cache->count == SLOTS - 1)
        return NULL;
    struct block *block = (struct block *)(cache->storage + cache->size);
    size_t count = 0, used = 0;
    while (count < BLOCK_MOST_OPERATIONS &&
           shapes_decode(&cache->shapes, &block->operations[count], code + used, size - used)) {
        used += block->operations[count].length;
        if (block->operations[count++].ends_block)
            break;
    }
    if (count == 0)
        return NULL;
    *block =
        (struct block){.successors = {block, block}, .place = place, .size = (uint16_t)used, .count = (uint16_t)count};
    memcpy(block->operations + count, code, used);

    uint32_t tag;
    struct block_slot *slot = find_slot(cache, place, &tag);
    /* Others may still name the older block as their successor. */
    if (slot->tag)
        block_in(cache, slot)->place = ~place;
    cache->count += !slot->tag;
    *slot = (struct block_slot){tag, (uint32_t)cache->size};
    cache->size += (sizeof *block + count * sizeof(struct operation) + used + 7) & ~(size_t)7;
    return block;
}

void block_cache_trim(struct block_cache *cache)
{
    if (cache->size > BLOCK_CACHE_BYTES - ROOM_FOR_A_TRACE || cache->count > SLOTS / 4 * 3)
        memset(cache, 0, offsetof(struct block_cache, shapes));
}
