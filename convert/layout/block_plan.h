/* What Propeller asks of the compiler and the linker: which blocks are hot, their order, and that of their functions.
 */
#pragma once

#include "binary/code/block_map.h"
#include "convert/select/subject.h"

struct planned_function {
    uint64_t entry;
    u64_vector ids; /* of the blocks that stay in the function, in their new order */
    bool has_cold_part;
};

struct block_plan {
    VECTOR(struct planned_function) functions; /* those that ran, in their new order */
    uint64_t unmapped;                         /* the amount in named functions that the map lacks */
};

/* The code must have been decoded by symbols. Without stacks nothing is split off: a block may run and get no sample.
 */
void block_plan_init(struct block_plan *plan, struct hot_code *hot, const struct block_map *map,
                     const struct conversion *conversion);
void block_plan_deinit(struct block_plan *plan);
