/* LLVM packs a base discriminator, a duplication factor and a copy number into a DWARF discriminator. */
#pragma once

#include "base/macros.h"

/* The value of the lowest field. */
static inline uint32_t discriminator_field(uint32_t packed)
{
    if (packed & 1)
        return 0;
    uint32_t low = packed >> 1 & 0x1f;
    return packed & 0x40 ? low | (packed >> 7 & 0x7f) << 5 : low;
}

/* LLVM takes a larger value with its low three bits set for a pseudo probe's, even one that gcc wrote. */
static inline uint32_t discriminator_base(uint32_t packed)
{
    if ((packed & 7) != 7 || packed == 7)
        return discriminator_field(packed);
    bool carries_base = packed >> 28 & 1;
    return carries_base ? packed >> 16 & 7 : packed >> 3 & 0xffff;
}

/* How many source iterations one run of unrolled or vectorized code stands for. */
static inline uint32_t discriminator_factor(uint32_t packed)
{
    uint32_t factor = discriminator_field(packed >> (packed & 1 ? 1 : packed & 0x40 ? 14 : 7));
    return factor ? factor : 1;
}
