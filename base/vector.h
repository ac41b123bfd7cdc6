/* Growable arrays. All zeros is an empty vector. The macros evaluate their vector argument more than once. */
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                                                   \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        size_t count, capacity;                                                                                        \
    }

__attribute__((returns_nonnull)) void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);
void vector_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *));
int compare_leading_keys(const void *a, const void *b);

/* Makes room for `extra` more items. */
#define VECTOR_RESERVE(vector, extra)                                                                                  \
    ((vector)->items && (vector)->capacity - (vector)->count >= (extra)                                                \
         ? (void)0                                                                                                     \
         : (void)((vector)->items = vector_grow((vector)->items, &(vector)->capacity,                                  \
                                                add_saturating((vector)->count, extra), sizeof *(vector)->items)))

/* Variadic so that the item can be a compound literal. */
#define VECTOR_PUSH(vector, ...)                                                                                       \
    do {                                                                                                               \
        __typeof__(*(vector)->items) pushed_item = __VA_ARGS__;                                                        \
        VECTOR_RESERVE(vector, 1);                                                                                     \
        (vector)->items[(vector)->count++] = pushed_item;                                                              \
    } while (0)

#define VECTOR_APPEND(vector, other)                                                                                   \
    VECTOR_EACH(appended_item, other)                                                                                  \
    VECTOR_PUSH(vector, *appended_item)
#define VECTOR_LAST(vector) (&(vector)->items[(vector)->count - 1])
#define VECTOR_SORT(vector, compare) vector_sort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)
/* In a comparator: returns the order of two numbers, unless they are equal. */
#define ORDER_BY(first, second)                                                                                        \
    do {                                                                                                               \
        if ((first) != (second))                                                                                       \
            return compare_u64(first, second);                                                                         \
    } while (0)
/* Sorts by the uint64_t that each item begins with, as VECTOR_COUNT_UP_TO() needs. */
#define VECTOR_SORT_BY_KEY(vector) VECTOR_SORT(vector, compare_leading_keys)
#define VECTOR_DEINIT(vector) (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* Releases a local vector at the end of its scope. A vector begins with the pointer to its items. */
#define AUTO_VECTOR AUTO_FREE

/* Declares `item` as a pointer to each item in turn. The vector must not grow meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
#define VECTOR_EACH(item, vector)                                                                                      \
    for (__typeof__(*(vector)->items) *item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef VECTOR(uint64_t) u64_vector;
typedef VECTOR(int) descriptor_vector;    /* owns its descriptors */
typedef VECTOR(char *) string_vector;     /* owns its strings */
typedef VECTOR(const char *) string_list; /* borrows its strings */

/* Sorts, and drops repeats. */
void u64_vector_sort_unique(u64_vector *vector);
void u64_vector_deinit(u64_vector *vector);
void descriptor_vector_deinit(descriptor_vector *vector);
void string_vector_deinit(string_vector *vector);

/* In items sorted by the uint64_t that each begins with, how many have one that is at most `key`. */
static inline size_t sorted_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    if (!count)
        return 0;
    /* The comparisons are unpredictable, so they are written to become conditional moves and not branches. */
    const char *bytes = items;
    size_t low = 0;
    for (size_t half; (half = count / 2); count -= half)
        low = *(const uint64_t *)(bytes + (low + half) * item_size) <= key ? low + half : low;
    return low + (*(const uint64_t *)(bytes + low * item_size) <= key);
}
#define VECTOR_COUNT_UP_TO(vector, key)                                                                                \
    sorted_count_up_to((vector)->items, (vector)->count, sizeof *(vector)->items, key)

/* In sorted items that begin with a uint64_t start and end, the last to start at or before `key`, if it holds that. */
static inline void *sorted_range_at(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t before = sorted_count_up_to(items, count, item_size, key);
    uint64_t *range = before ? (uint64_t *)((const char *)items + (before - 1) * item_size) : NULL;
    return range && key < range[1] ? range : NULL;
}

#define VECTOR_RANGE_AT(vector, key)                                                                                   \
    ((__typeof__(*(vector)->items) *)sorted_range_at((vector)->items, (vector)->count, sizeof *(vector)->items, key))
