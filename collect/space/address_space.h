/* Which module lies at each address of one process. */
#pragma once

#include "base/vector.h"
#include "collect/space/module.h"

struct region {
    uint64_t start, end;
    uint64_t bias; /* address + bias = place, modulo 2^64 */
    const struct module *module;
    const struct module *program; /* of the process that mapped it */
    bool is_writable;
    uint64_t serial; /* later mappings have higher ones */
};

/* All zeros is empty. */
struct address_space {
    VECTOR(struct region) regions; /* sorted and disjoint */
};

/* Replaces whatever the region overlaps; one without a module leaves a hole. Returns whether anything changed. */
bool address_space_map(struct address_space *space, const struct region *region);

/* The region, or NULL. */
static inline const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
    return VECTOR_RANGE_AT(&space->regions, address);
}
