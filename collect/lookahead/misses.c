#include "collect/lookahead/misses.h"

#include "base/map.h"

enum {
    FEWEST_INSTRUCTIONS_FOR_A_PAGE = 128
};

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

static bool remember_region(struct miss_model *model, uint64_t address)
{
    return remember(model->regions, COUNT_OF(model->regions), address >> MISS_REGION_SHIFT);
}

/* Learns from a site's step within one trace. Returns whether it has read through a whole page. */
static bool follow_step(struct load_site *site, uint64_t address, uint32_t instructions)
{
    uint64_t stride = address - site->address;
    bool is_neighbour = (address >> MISS_PAGE_SHIFT) - (site->address >> MISS_PAGE_SHIFT) + 1 <= 2;
    site->scatters = !is_neighbour && stride != site->stride;
    site->stride = stride;
    return is_neighbour && instructions - site->instructions >= FEWEST_INSTRUCTIONS_FOR_A_PAGE;
}

struct load_cost miss_model_load(struct miss_model *model, uint64_t place, uint64_t address, uint32_t instructions)
{
    struct load_cost cost = {0};
    if (remember(model->pages, COUNT_OF(model->pages), address >> MISS_PAGE_SHIFT))
        return cost;
    struct load_site *site = &model->sites[hash_pair(place, 0) % COUNT_OF(model->sites)];
    if (site->place != place)
        *site = (struct load_site){.place = place, .trace_number = model->trace_number - 1};
    if (site->trace_number != model->trace_number) {
        site->streams_from_memory = false;
    } else if (follow_step(site, address, instructions)) {
        site->streams_from_memory |= !remember_region(model, address);
        cost.transfer = site->streams_from_memory ? STREAMED_PAGE_CYCLES : 0;
    }
    if (site->scatters)
        cost.latency = remember_region(model, address) ? OUTER_CACHE_CYCLES : MEMORY_CYCLES;
    site->address = address;
    site->instructions = instructions;
    site->trace_number = model->trace_number;
    return cost;
}
