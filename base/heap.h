/*
 * A vector as a priority queue: items[0] is the item that comes first. The functions are inline, so that the size and
 * the comparison are known where they are used.
 */
#pragma once

#include "base/vector.h"

#include <string.h>

typedef bool heap_order(const void *a, const void *b); /* whether a comes before b */

/* Puts `item`, which lies outside the heap, at the hole or above it. */
static inline __attribute__((always_inline)) void heap_settle(void *items, size_t size, size_t hole, const void *item,
                                                              heap_order *comes_first)
{
    char *heap = items;
    for (; hole && comes_first(item, heap + (hole - 1) / 2 * size); hole = (hole - 1) / 2)
        memcpy(heap + hole * size, heap + (hole - 1) / 2 * size, size);
    memcpy(heap + hole * size, item, size);
}

/* `count` is how many items stay. The pre-inliner's choice among equal items depends on these very steps. */
static inline __attribute__((always_inline)) void heap_drop_first(void *items, size_t size, size_t count,
                                                                  heap_order *comes_first)
{
    char *heap = items;
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        if (child + 1 < count && !comes_first(heap + child * size, heap + (child + 1) * size))
            child++;
        memcpy(heap + hole * size, heap + child * size, size);
    }
    if (count)
        heap_settle(items, size, hole, heap + count * size, comes_first);
}

/* `item` is a variable of the vector's type. */
#define HEAP_PUSH(vector, item, comes_first)                                                                           \
    do {                                                                                                               \
        VECTOR_PUSH(vector, item);                                                                                     \
        heap_settle((vector)->items, sizeof *(vector)->items, (vector)->count - 1, &(item), comes_first);              \
    } while (0)

#define HEAP_DROP_FIRST(vector, comes_first)                                                                           \
    heap_drop_first((vector)->items, sizeof *(vector)->items, --(vector)->count, comes_first)
