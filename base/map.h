/*
 * A hash map from a pair of integers to an entry of the caller's type, which must begin with those two uint64_t.
 * Entries lie in a plain vector in the order of insertion, so that iteration is deterministic: use VECTOR_EACH.
 * All zeros is an empty map. Adding or removing moves entries.
 *
 *     struct edge { uint64_t from, to, count; };
 *     MAP(struct edge) edges = {0};
 *     MAP_PUT(&edges, from, to)->count++;
 */
#pragma once

#include "base/vector.h"

struct map_index {
    uint32_t *slots; /* entry number + 1, or 0 */
    size_t mask;
};

#define MAP(type)                                                                                                      \
    union {                                                                                                            \
        struct map untyped;                                                                                            \
        VECTOR(type);                                                                                                  \
    }

struct map {
    void *items;
    size_t count, capacity;
    struct map_index index;
};

/* For entries that are nothing but their key. */
struct map_key {
    uint64_t key, second_key;
};
typedef MAP(struct map_key) key_set;

/* For entries that give their key a number. */
struct map_number {
    uint64_t key, second_key, number;
};
typedef MAP(struct map_number) number_map;

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    __uint128_t product = (__uint128_t)(first ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    product = (__uint128_t)((uint64_t)product ^ (uint64_t)(product >> 64) ^ second) * 0x94d049bb133111eb;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline void *map_find(const struct map *map, size_t entry_size, uint64_t first, uint64_t second)
{
    if (!map->index.slots)
        return NULL;
    for (size_t slot = hash_pair(first, second);; slot++) {
        uint32_t number = map->index.slots[slot & map->index.mask];
        if (!number)
            return NULL;
        uint64_t *entry = (uint64_t *)((char *)map->items + (number - 1) * entry_size);
        if (entry[0] == first && entry[1] == second)
            return entry;
    }
}

__attribute__((returns_nonnull)) void *map_append(struct map *map, size_t entry_size, uint64_t first, uint64_t second);
void map_remove(struct map *map, size_t entry_size, uint64_t first, uint64_t second);
void map_sort(struct map *map, size_t entry_size);
void map_deinit(void *any_map);

static inline void *map_put(struct map *map, size_t entry_size, uint64_t first, uint64_t second)
{
    void *entry = map_find(map, entry_size, first, second);
    return entry ? entry : map_append(map, entry_size, first, second);
}

/* The entry, or NULL. */
#define MAP_FIND(map, first, second)                                                                                   \
    ((__typeof__(*(map)->items) *)map_find(&(map)->untyped, sizeof *(map)->items, first, second))
/* The entry, added with zeros after its key if it is new. */
#define MAP_PUT(map, first, second)                                                                                    \
    ((__typeof__(*(map)->items) *)map_put(&(map)->untyped, sizeof *(map)->items, first, second))
/* The last entry takes the place of the removed one. */
#define MAP_REMOVE(map, first, second) map_remove(&(map)->untyped, sizeof *(map)->items, first, second)
/* Orders the entries by key. */
#define MAP_SORT(map) map_sort(&(map)->untyped, sizeof *(map)->items)
#define MAP_DEINIT(map) map_deinit(&(map)->untyped)
/* Releases a local map at the end of its scope. */
#define AUTO_MAP CLEANUP(map_deinit)
