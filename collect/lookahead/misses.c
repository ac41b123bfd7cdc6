#include "collect/lookahead/misses.h"

#include "base/map.h"

/* Whether it was there already. Neighbours never evict each other. */
static bool remember(uint64_t *recent, size_t count, uint64_t number)
{
    uint64_t *slot = &recent[number % count];
    bool was_there = *slot == number;
    *slot = number;
    return was_there;
}

void miss_model_prefetch(struct miss_model *model, uint64_t address)
{
    remember(model->pages, COUNT_OF(model->pages), address >> MISS_PAGE_SHIFT);
}

/* Whether the site is known to scatter, and no prefetcher foresees this step. */
static bool is_scattered(struct miss_model *model, uint64_t place, uint64_t address)
{
    struct load_site *site = &model->sites[hash_pair(place, 0) % COUNT_OF(model->sites)];
    if (site->place != place)
        *site = (struct load_site){.place = place, .trace_number = model->trace_number - 1};
    bool is_foreseen = false;
    if (site->trace_number == model->trace_number) {
        uint64_t stride = address - site->address;
        uint64_t pages = (address >> MISS_PAGE_SHIFT) - (site->address >> MISS_PAGE_SHIFT);
        is_foreseen = pages + 1 <= 2 || stride == site->stride;
        site->scatters = !is_foreseen;
        site->stride = stride;
    }
    site->address = address;
    site->trace_number = model->trace_number;
    return site->scatters;
}

unsigned miss_model_load(struct miss_model *model, uint64_t place, uint64_t address)
{
    if (remember(model->pages, COUNT_OF(model->pages), address >> MISS_PAGE_SHIFT) ||
        !is_scattered(model, place, address))
        return 0;
    return remember(model->regions, COUNT_OF(model->regions), address >> MISS_REGION_SHIFT) ? OUTER_CACHE_CYCLES
                                                                                            : MEMORY_CYCLES;
}
