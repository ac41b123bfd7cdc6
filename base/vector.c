#include "base/vector.h"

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

static int compare_items(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

void u64_vector_sort_unique(u64_vector *vector)
{
    VECTOR_SORT(vector, compare_items);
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

void string_vector_deinit(string_vector *vector)
{
    VECTOR_EACH(text, vector)
        free(*text);
    VECTOR_DEINIT(vector);
}
