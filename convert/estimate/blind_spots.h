/*
 * Where the lack of timer samples says little. A CPU runs ahead of slow work, and then retires what it has finished
 * eight instructions at a time, so that code beside such work may run often and never be interrupted.
 */
#pragma once

#include "convert/estimate/loop_map.h"

struct blind_spot {
    size_t borders_loop; /* the small, busy loop that it is just before or after, and overlaps; 0 for none */
    bool leads_to_loop;  /* it is before */
    bool is_rim;         /* some of that border has samples: silence on all of it means many trips */
    bool is_shadowed;    /* soon after loads or divides that take most of the time there */
};

/* Returns one for each block, to be freed. The graph's samples are divided by `sample_weight`. */
struct blind_spot *blind_spots_find(const struct loop_map *map, double sample_weight);

/* The samples that tell of the instruction before this one. */
static inline uint64_t skidded_samples(const struct flow_instruction *instruction)
{
    return instruction->samples - MIN_OF(instruction->exact_samples, instruction->samples);
}

/* The samples that tell of an instruction which goes on to the next. */
static inline uint64_t samples_caused_by(const struct flow_instruction *instruction)
{
    return add_saturating(instruction->exact_samples, skidded_samples(instruction + 1));
}
