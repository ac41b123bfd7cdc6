/* A profile's facts in 32 bits, which is the room that GCC's format has. 0 says nothing. */
#pragma once

#include "profile/profile.h"

enum {
    FACTS_CORRECTION_MASK = 3,
    FACTS_FROM_STACKS = 4,
    FACTS_SAMPLES_SHIFT = 3,
};

static inline uint32_t facts_to_word(struct profile_facts facts)
{
    uint32_t samples = (uint32_t)MIN_OF(facts.samples, UINT32_MAX >> FACTS_SAMPLES_SHIFT);
    return samples << FACTS_SAMPLES_SHIFT | (facts.from_stacks ? FACTS_FROM_STACKS : 0) | facts.correction;
}

static inline struct profile_facts facts_from_word(uint32_t word)
{
    enum correction correction = word & FACTS_CORRECTION_MASK;
    return (struct profile_facts){word >> FACTS_SAMPLES_SHIFT, word & FACTS_FROM_STACKS,
                                  correction <= CORRECTION_MADE ? correction : CORRECTION_UNKNOWN};
}
