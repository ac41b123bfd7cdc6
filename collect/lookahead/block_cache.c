#include "collect/lookahead/block_cache.h"

#include <string.h>

enum {
    SLOTS = 1 << BLOCK_SLOT_BITS,
    LARGEST_BLOCK = 2 * sizeof(struct operation) * BLOCK_MOST_OPERATIONS,
    /* More than one trace can decode before its time is up. */
    ROOM_FOR_A_TRACE = 512 << 10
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

static size_t aligned(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static struct block *lay_out(struct block_cache *cache, const struct operation *operations, size_t count,
                             const uint8_t *code, size_t size)
{
    struct step steps[BLOCK_MOST_OPERATIONS + 1];
    uint16_t gprs;
    size_t step_count = steps_make(steps, operations, count, &gprs), handlers = 0;
    for (size_t i = 0; i < step_count; i++)
        handlers += steps[i].kind == STEP_HANDLER;
    struct operation *kept = (struct operation *)(cache->storage + cache->size);
    struct block *block = (struct block *)((uint8_t *)(kept + handlers) + aligned(count * sizeof(struct dependencies)));
    *block = (struct block){.successors = {block, block},
                            .later = block,
                            .size = (uint16_t)size,
                            .count = (uint8_t)count,
                            .step_count = (uint8_t)step_count,
                            .calls = operations[count - 1].mnemonic == ZYDIS_MNEMONIC_CALL,
                            .returns = operations[count - 1].mnemonic == ZYDIS_MNEMONIC_RET,
                            .gprs = gprs};
    struct dependencies *needs = (struct dependencies *)block - count;
    for (size_t i = 0; i < count; i++)
        needs[i] = operations[i].dependencies;
    for (size_t i = 0; i < step_count; i++) {
        block->steps[i] = steps[i];
        if (steps[i].kind == STEP_HANDLER) {
            block->steps[i].displacement = (int32_t)((uint8_t *)kept - (uint8_t *)block);
            *kept++ = operations[steps[i].number];
        }
    }
    memcpy(block->steps + step_count, code, size);
    cache->size = aligned((size_t)(block_bytes(block) - cache->storage) + size);
    return block;
}

struct block *block_cache_add(struct block_cache *cache, uint64_t place, const uint8_t *code, size_t size)
{
    if (cache->size > BLOCK_CACHE_BYTES - LARGEST_BLOCK || cache->count == SLOTS - 1)
        return NULL;
    struct operation operations[BLOCK_MOST_OPERATIONS];
    size_t count = 0, used = 0;
    while (count < BLOCK_MOST_OPERATIONS &&
           shapes_decode(&cache->shapes, &operations[count], code + used, size - used)) {
        used += operations[count].length;
        if (operations[count++].ends_block)
            break;
    }
    if (count == 0)
        return NULL;
    struct block *block = lay_out(cache, operations, count, code, used);
    block->place = place;

    uint32_t tag;
    struct block_slot *slot = find_slot(cache, place, &tag);
    /* Others may still name the older block as their successor. */
    if (slot->tag)
        block_in(cache, slot)->place = ~place;
    cache->count += !slot->tag;
    *slot = (struct block_slot){tag, (uint32_t)((uint8_t *)block - cache->storage)};
    return block;
}

void block_decode(struct block_cache *cache, const struct block *block, size_t offset, struct operation *operation)
{
    const uint8_t *bytes = block_bytes(block) + offset;
    shapes_decode(&cache->shapes, operation, bytes, (size_t)(cache->storage + BLOCK_CACHE_BYTES - bytes));
}

void block_cache_trim(struct block_cache *cache)
{
    if (cache->size > BLOCK_CACHE_BYTES - ROOM_FOR_A_TRACE || cache->count > SLOTS / 4 * 3)
        memset(cache, 0, offsetof(struct block_cache, shapes));
}
