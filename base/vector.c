#include "base/vector.h"

#include <string.h>

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = MAX_OF(needed, multiply_saturating(*capacity, 2));
    return memory_resize(items, *capacity, item_size);
}

void vector_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}

/* A radix sort, a byte at a time. Addresses share most of their bytes, and those take no pass. */
static void sort_numbers(uint64_t *numbers, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= numbers[i] ^ numbers[0];
    if (!varying)
        return;
    AUTO_FREE uint64_t *spare = memory_resize(NULL, count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(varying >> shift & UINT8_MAX))
            continue;
        size_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(numbers[i] >> shift & UINT8_MAX) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
            starts[byte] += starts[byte - 1];
        memcpy(spare, numbers, count * sizeof *spare);
        for (size_t i = 0; i < count; i++)
            numbers[starts[spare[i] >> shift & UINT8_MAX]++] = spare[i];
    }
}

int compare_leading_keys(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

void u64_vector_sort_unique(u64_vector *vector)
{
    sort_numbers(vector->items, vector->count);
    size_t kept = 0;
    for (size_t i = 0; i < vector->count; i++)
        if (kept == 0 || vector->items[kept - 1] != vector->items[i])
            vector->items[kept++] = vector->items[i];
    vector->count = kept;
}

void u64_vector_deinit(u64_vector *vector)
{
    VECTOR_DEINIT(vector);
}

void descriptor_vector_deinit(descriptor_vector *vector)
{
    VECTOR_EACH(descriptor, vector)
        close_descriptor_at(descriptor);
    VECTOR_DEINIT(vector);
}

void string_vector_deinit(string_vector *vector)
{
    VECTOR_EACH(text, vector)
        free(*text);
    VECTOR_DEINIT(vector);
}
