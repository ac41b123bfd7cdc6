/* LLVM packs a base discriminator, a duplication factor and a copy number into a DWARF discriminator. */
#pragma once

#include "base/macros.h"

static inline uint32_t discriminator_base(uint32_t packed)
{
    if (packed & 1)
        return 0;
    uint32_t low = packed >> 1 & 0x1f;
    return packed & 0x40 ? low | (packed >> 7 & 0x7f) << 5 : low;
}

/* How many source iterations one run of unrolled or vectorized code stands for. */
static inline uint32_t discriminator_factor(uint32_t packed)
{
    uint32_t factor = discriminator_base(packed >> (packed & 1 ? 1 : packed & 0x40 ? 14 : 7));
    return factor ? factor : 1;
}
