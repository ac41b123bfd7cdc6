/* What the general-purpose families share. */
#pragma once

#include "collect/lookahead/access.h"
#include "collect/lookahead/instructions/families.h"

__extension__ typedef unsigned __int128 uint128;
__extension__ typedef __int128 int128;

/* A value with its own taint, for instructions whose outputs do not all depend on all inputs. */
struct tracked {
    uint64_t value;
    bool unknown;
};

/* Wraps what was just read, and leaves the instruction untainted for its next read. */
HOT_INLINE struct tracked track(struct emulator *emulator, uint64_t value)
{
    struct tracked tracked = {value, emulator->tainted};
    emulator->tainted = false;
    return tracked;
}

/* Makes the next write known or unknown as this value is. */
HOT_INLINE uint64_t untrack(struct emulator *emulator, struct tracked tracked)
{
    emulator->tainted = tracked.unknown;
    return tracked.value;
}

HOT_INLINE bool top_bit(uint64_t value, unsigned size)
{
    return value << spare_bits(size) >> 63;
}

/* Each bit of `carries` says whether that bit of the result carried or borrowed. */
HOT_INLINE uint32_t carry_chain_flags(uint64_t carries, uint64_t result, unsigned size)
{
    return result_flags(result, size) | flag_if(top_bit(carries, size), FLAG_CARRY) |
           flag_if(carries >> 3 & 1, FLAG_ADJUST) | flag_if(top_bit(carries ^ carries << 1, size), FLAG_OVERFLOW);
}

/* The status flags of sum = a + b, with or without a carry in. */
HOT_INLINE uint32_t sum_flags(uint64_t a, uint64_t b, uint64_t sum, unsigned size)
{
    return carry_chain_flags((a & b) | ((a | b) & ~sum), sum, size);
}

/* The status flags of difference = a - b, with or without a borrow in. */
HOT_INLINE uint32_t difference_flags(uint64_t a, uint64_t b, uint64_t difference, unsigned size)
{
    return carry_chain_flags((~a & b) | ((~a | b) & difference), difference, size);
}

/* Both operands, for operations whose result on one register twice does not depend on it: `sub eax, eax`. */
HOT_INLINE void read_cancelling_operands(struct emulator *emulator, const struct operation *operation, uint64_t *a,
                                         uint64_t *b)
{
    *a = read_operand(emulator, operation, 0);
    *b = read_operand(emulator, operation, 1);
    if (emulator->tainted && same_register(&operation->operands[0], &operation->operands[1]))
        emulator->tainted = false;
}
