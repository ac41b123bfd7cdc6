#include "base/map.h"

#include <string.h>

static uint64_t *entry_at(const struct map *map, size_t entry_size, size_t position)
{
    return (uint64_t *)((char *)map->items + position * entry_size);
}

static size_t home_slot(const struct map *map, size_t entry_size, size_t position)
{
    const uint64_t *entry = entry_at(map, entry_size, position);
    return hash_pair(entry[0], entry[1]) & map->index.mask;
}

/* The first slot on an entry's probe path that holds `wanted`. */
static size_t probe(const struct map *map, size_t entry_size, size_t position, size_t wanted)
{
    size_t slot = home_slot(map, entry_size, position);
    while (map->index.slots[slot] != wanted)
        slot = (slot + 1) & map->index.mask;
    return slot;
}

static void rebuild_index(struct map *map, size_t entry_size, size_t slot_count)
{
    free(map->index.slots);
    map->index = (struct map_index){.slots = memory_zeroed(slot_count, sizeof(uint32_t)), .mask = slot_count - 1};
    for (size_t i = 0; i < map->count; i++)
        map->index.slots[probe(map, entry_size, i, 0)] = (uint32_t)i + 1;
}

void *map_append(struct map *map, size_t entry_size, uint64_t first, uint64_t second)
{
    if (map->count == UINT32_MAX)
        memory_exhausted();
    if (!map->index.slots || map->count * 2 > map->index.mask)
        rebuild_index(map, entry_size, map->index.slots ? (map->index.mask + 1) * 2 : 16);
    if (map->count == map->capacity)
        map->items = vector_grow(map->items, &map->capacity, map->count + 1, entry_size);
    uint64_t *entry = memset(entry_at(map, entry_size, map->count), 0, entry_size);
    entry[0] = first;
    entry[1] = second;
    size_t slot = probe(map, entry_size, map->count, 0);
    map->index.slots[slot] = (uint32_t)++map->count;
    return entry;
}

/* Closes the gap, so that every probe path stays unbroken. */
static void vacate_slot(struct map *map, size_t entry_size, size_t hole)
{
    size_t mask = map->index.mask;
    for (size_t slot = (hole + 1) & mask; map->index.slots[slot]; slot = (slot + 1) & mask) {
        size_t home = home_slot(map, entry_size, map->index.slots[slot] - 1);
        if (((slot - home) & mask) >= ((slot - hole) & mask)) {
            map->index.slots[hole] = map->index.slots[slot];
            hole = slot;
        }
    }
    map->index.slots[hole] = 0;
}

void map_remove(struct map *map, size_t entry_size, uint64_t first, uint64_t second)
{
    char *entry = map_find(map, entry_size, first, second);
    if (!entry)
        return;
    size_t position = (size_t)(entry - (char *)map->items) / entry_size;
    vacate_slot(map, entry_size, probe(map, entry_size, position, position + 1));
    size_t last = --map->count;
    if (position == last)
        return;
    map->index.slots[probe(map, entry_size, last, last + 1)] = (uint32_t)position + 1;
    memcpy(entry, entry_at(map, entry_size, last), entry_size);
}

static int compare_keys(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return a[0] != b[0] ? compare_u64(a[0], b[0]) : compare_u64(a[1], b[1]);
}

void map_sort(struct map *map, size_t entry_size)
{
    if (map->count < 2)
        return;
    /* A radix sort by the first word, which mostly fits in 32 bits, leaves only short runs for qsort(). */
    CLEANUP(u64_vector_deinit) u64_vector order = {0};
    for (size_t i = 0; i < map->count; i++)
        VECTOR_PUSH(&order, MIN_OF(*entry_at(map, entry_size, i), UINT32_MAX) << 32 | i);
    u64_vector_sort_unique(&order);
    AUTO_FREE char *unsorted = memory_copy(map->items, map->count * entry_size);
    for (size_t i = 0, run = 0; i < map->count; i++) {
        memcpy(entry_at(map, entry_size, i), unsorted + (uint32_t)order.items[i] * entry_size, entry_size);
        if (i + 1 == map->count || (order.items[i] ^ order.items[i + 1]) >> 32) {
            vector_sort(entry_at(map, entry_size, run), i + 1 - run, entry_size, compare_keys);
            run = i + 1;
        }
    }
    rebuild_index(map, entry_size, map->index.mask + 1);
}

void map_deinit(void *any_map)
{
    struct map *map = any_map;
    free(map->items);
    free(map->index.slots);
    *map = (struct map){0};
}
