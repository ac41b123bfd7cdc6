#include "counts/data_accesses.h"

void data_accesses_add(struct data_accesses *all, struct data_access access, struct access_sum sum)
{
    access.area = interner_string(&all->names, access.area);
    size_t number = interner_add(&all->accesses, &access, sizeof access);
    if (number == all->sums.count)
        VECTOR_PUSH(&all->sums, (struct access_sum){0});
    access_sum_add(&all->sums.items[number], sum);
}

void data_accesses_absorb(struct data_accesses *all, const struct data_accesses *other,
                          const void *(*equal_of)(const void *context, const void *original), const void *context)
{
    for (size_t i = 0; i < other->sums.count; i++) {
        struct data_access access = *data_accesses_at(other, i);
        access.series = equal_of(context, access.series);
        for (size_t side = 0; side < COUNT_OF(access.nearby); side++)
            access.nearby[side].module = equal_of(context, access.nearby[side].module);
        data_accesses_add(all, access, other->sums.items[i]);
    }
}

void data_accesses_deinit(struct data_accesses *all)
{
    interner_deinit(&all->accesses);
    interner_deinit(&all->names);
    VECTOR_DEINIT(&all->sums);
}
