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
    return search(interner, bytes, size, hash_bytes(bytes, size), &collision);
}

size_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    uint64_t hash = hash_bytes(bytes, size), collision;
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
