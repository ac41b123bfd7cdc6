#include "collect/space/address_space.h"

#include <string.h>

bool address_space_map(struct address_space *space, const struct region *region)
{
    if (region->start >= region->end)
        return false;
    VECTOR_RESERVE(&space->regions, 2);
    struct region *regions = space->regions.items;
    size_t first = VECTOR_COUNT_UP_TO(&space->regions, region->start);
    size_t end = VECTOR_COUNT_UP_TO(&space->regions, region->end - 1);
    if (first && regions[first - 1].end > region->start)
        first--;

    struct region pieces[3];
    size_t count = 0;
    if (first < end && regions[first].start < region->start) {
        pieces[count] = regions[first];
        pieces[count++].end = region->start;
    }
    if (region->module)
        pieces[count++] = *region;
    if (first < end && regions[end - 1].end > region->end) {
        pieces[count] = regions[end - 1];
        pieces[count++].start = region->end;
    }
    if (first == end && !count)
        return false;
    memmove(regions + first + count, regions + end, (space->regions.count - end) * sizeof *regions);
    memcpy(regions + first, pieces, count * sizeof *regions);
    space->regions.count = space->regions.count - (end - first) + count;
    return true;
}
