/* What the integer vector families share. */
#pragma once

#include "collect/lookahead/vector_access.h"

/*
 * Sets each lane of one field of a union lanes, in its first `size` bytes, to an expression of the lane's number `i`.
 * The inner loop has a fixed length, so that compilers turn it into vector code.
 */
#define SET_LANES(field, size, expression)                                                                             \
    for (size_t block = 0; block < (size) / 16u; block++)                                                              \
        for (size_t place = 0; place < 16 / sizeof *(field); place++) {                                                \
            size_t i = block * (16 / sizeof *(field)) + place;                                                         \
            (field)[i] = (__typeof__(*(field)))(expression);                                                           \
        }

/* Opens a handler: for the usual operands of this size, computes as SET_LANES() does from `a` and `b`, and returns. */
#define RETURN_IF_PLAIN(size, field, expression)                                                                       \
    do {                                                                                                               \
        union lanes a, b, result;                                                                                      \
        if (read_plain_sources(emulator, operation, &a, &b, size)) {                                                   \
            SET_LANES(result.field, size, expression)                                                                  \
            set_vector(emulator, operation, operation->operands[0].number, &result, size, 0);                          \
            return;                                                                                                    \
        }                                                                                                              \
    } while (0)

/* The first source for `which` 0, the second for 1. */
static inline union lanes read_source(struct emulator *emulator, const struct operation *operation, unsigned which)
{
    return read_vector(emulator, operation, operation->first_source + which, operation->vector_size);
}

/* For an instruction that gives a constant when both sources are one register, even an unknown one. */
static inline union lanes read_cancelling_source(struct emulator *emulator, const struct operation *operation,
                                                 unsigned which)
{
    return has_same_sources(operation) ? (union lanes){0} : read_source(emulator, operation, which);
}

/* For a size below 8. */
static inline int64_t saturate_signed(int64_t value, unsigned size)
{
    int64_t most = (int64_t)(size_mask(size) >> 1);
    return value > most ? most : value < -most - 1 ? -most - 1 : value;
}

static inline int64_t saturate_unsigned(int64_t value, unsigned size)
{
    int64_t most = (int64_t)size_mask(size);
    return value > most ? most : value < 0 ? 0 : value;
}
