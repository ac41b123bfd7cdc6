#include "base/interner.h"

#include <string.h>

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t hash = size, word = 0;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_pair(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, next, size);
    return hash_pair(hash, word);
}

/* Never leaves this file, so it is free to change. It takes 16 bytes for each multiplication, as stacks are long. */
static uint64_t hash_key(const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t hash = size, words[2];
    for (; size >= sizeof words; size -= sizeof words, next += sizeof words) {
        memcpy(words, next, sizeof words);
        __uint128_t product = (__uint128_t)(words[0] ^ 0x9e3779b97f4a7c15) * (words[1] ^ 0xbf58476d1ce4e5b9);
        hash = (hash << 23 | hash >> 41) * 5 + ((uint64_t)product ^ (uint64_t)(product >> 64)) + words[0] + words[1];
    }
    return hash ^ hash_bytes(next, size);
}

/* On a miss, *collision is the first one free under this hash. */
static size_t search(const struct interner *interner, const void *bytes, size_t size, uint64_t hash,
                     uint64_t *collision)
{
    for (*collision = 0;; ++*collision) {
        const struct interned *entry = MAP_FIND(&interner->entries, hash, *collision);
        if (!entry)
            return SIZE_MAX;
        if (entry->size == size && (size == 0 || memcmp(entry->bytes, bytes, size) == 0))
            return (size_t)(entry - interner->entries.items);
    }
}

size_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
    uint64_t collision;
    return search(interner, bytes, size, hash_key(bytes, size), &collision);
}

size_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    uint64_t hash = hash_key(bytes, size), collision;
    size_t number = search(interner, bytes, size, hash, &collision);
    if (number != SIZE_MAX)
        return number;
    struct interned *entry = MAP_PUT(&interner->entries, hash, collision);
    entry->bytes = arena_copy(&interner->arena, bytes, size);
    entry->size = size;
    return interner->entries.count - 1;
}

const char *interner_string(struct interner *interner, const char *text)
{
    size_t number = interner_add(interner, text, strlen(text));
    return interner->entries.items[number].bytes;
}

void interner_deinit(struct interner *interner)
{
    MAP_DEINIT(&interner->entries);
    arena_deinit(&interner->arena);
}
