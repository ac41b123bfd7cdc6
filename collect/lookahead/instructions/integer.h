/* What the general-purpose families share. */
#pragma once

#include "collect/lookahead/instructions/forms.h"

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

HOT_INLINE uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition * flag;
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

/* The CPU gives the flags of a plain sum or difference in a tenth of the instructions that C needs. */
#define HOST_FLAGS_AS(type, mnemonic, a, b)                                                                            \
    __extension__({                                                                                                    \
        type result = (type)(a);                                                                                       \
        uint32_t low;                                                                                                  \
        bool overflow;                                                                                                 \
        __asm__(mnemonic " %3, %0; lahf" : "+r"(result), "=a"(low), "=@cco"(overflow) : "r"((type)(b)));               \
        (low >> 8 & 0xff) | flag_if(overflow, FLAG_OVERFLOW);                                                          \
    })
#define HOST_FLAGS(mnemonic, a, b, size)                                                                               \
    ((size) == 8   ? HOST_FLAGS_AS(uint64_t, mnemonic, a, b)                                                           \
     : (size) == 4 ? HOST_FLAGS_AS(uint32_t, mnemonic, a, b)                                                           \
     : (size) == 2 ? HOST_FLAGS_AS(uint16_t, mnemonic, a, b)                                                           \
                   : HOST_FLAGS_AS(uint8_t, mnemonic, a, b))

HOT_INLINE uint32_t flags_of_add(uint64_t a, uint64_t b, unsigned size)
{
    return HOST_FLAGS("add", a, b, size);
}

HOT_INLINE uint32_t flags_of_subtract(uint64_t a, uint64_t b, unsigned size)
{
    return HOST_FLAGS("sub", a, b, size);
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
