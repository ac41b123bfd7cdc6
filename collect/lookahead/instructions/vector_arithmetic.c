/* Integer arithmetic on vectors. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/instructions/lanewise.h"

#define HANDLER(name, read, field, expression)                                                                         \
    static void name(struct emulator *emulator, const struct operation *operation)                                     \
    {                                                                                                                  \
        union lanes a = read(emulator, operation, 0), b = read(emulator, operation, 1), result = {0};                  \
        SET_LANES(result.field, operation->vector_size, expression)                                                    \
        write_vector(emulator, operation, 0, &result, operation->vector_size);                                         \
    }
/* Lane i of the result's field, from the sources a and b. */
#define BINARY(name, field, expression) HANDLER(name, read_source, field, expression)
#define UNARY(name, field, expression)                                                                                 \
    static void name(struct emulator *emulator, const struct operation *operation)                                     \
    {                                                                                                                  \
        union lanes a = read_vector(emulator, operation, 1, operation->vector_size), result = {0};                     \
        SET_LANES(result.field, operation->vector_size, expression)                                                    \
        write_vector(emulator, operation, 0, &result, operation->vector_size);                                         \
    }

/* The same for the commonest instructions, with short cuts. */
#define FAST(name, read, field, expression)                                                                            \
    HANDLER(name##_in_general, read, field, expression)                                                                \
    static void name(struct emulator *emulator, const struct operation *operation)                                     \
    {                                                                                                                  \
        RETURN_IF_PLAIN(16, field, expression);                                                                        \
        RETURN_IF_PLAIN(32, field, expression);                                                                        \
        name##_in_general(emulator, operation);                                                                        \
    }

#define OF_EVERY_WIDTH(bits)                                                                                           \
    FAST(add_##bits, read_source, u##bits, a.u##bits[i] + b.u##bits[i])                                                \
    FAST(subtract_##bits, read_cancelling_source, u##bits, a.u##bits[i] - b.u##bits[i])                                \
    BINARY(min_signed_##bits, i##bits, MIN_OF(a.i##bits[i], b.i##bits[i]))                                             \
    BINARY(max_signed_##bits, i##bits, MAX_OF(a.i##bits[i], b.i##bits[i]))                                             \
    FAST(min_unsigned_##bits, read_source, u##bits, MIN_OF(a.u##bits[i], b.u##bits[i]))                                \
    BINARY(max_unsigned_##bits, u##bits, MAX_OF(a.u##bits[i], b.u##bits[i]))                                           \
    UNARY(absolute_##bits, u##bits, a.i##bits[i] < 0 ? 0u - a.u##bits[i] : a.u##bits[i])                               \
    UNARY(count_ones_##bits, u##bits, __builtin_popcountll(a.u##bits[i]))
OF_EVERY_WIDTH(8)
OF_EVERY_WIDTH(16)
OF_EVERY_WIDTH(32)
OF_EVERY_WIDTH(64)

#define OF_NARROW_WIDTH(bits)                                                                                          \
    BINARY(add_signed_##bits, i##bits, saturate_signed(a.i##bits[i] + b.i##bits[i], (bits) / 8))                       \
    BINARY(subtract_signed_##bits, i##bits, saturate_signed(a.i##bits[i] - b.i##bits[i], (bits) / 8))                  \
    BINARY(add_unsigned_##bits, u##bits, saturate_unsigned(a.u##bits[i] + b.u##bits[i], (bits) / 8))                   \
    BINARY(subtract_unsigned_##bits, u##bits, saturate_unsigned(a.u##bits[i] - b.u##bits[i], (bits) / 8))              \
    BINARY(average_##bits, u##bits, (a.u##bits[i] + b.u##bits[i] + 1) >> 1)
OF_NARROW_WIDTH(8)
OF_NARROW_WIDTH(16)

#define APPLY_SIGN(bits)                                                                                               \
    BINARY(apply_sign_##bits, u##bits, b.i##bits[i] < 0 ? 0u - a.u##bits[i] : b.i##bits[i] ? a.u##bits[i] : 0u)
APPLY_SIGN(8)
APPLY_SIGN(16)
APPLY_SIGN(32)

BINARY(multiply_16, u16, a.i16[i] * b.i16[i])
BINARY(multiply_32, u32, a.u32[i] * b.u32[i])
BINARY(multiply_64, u64, a.u64[i] * b.u64[i])
BINARY(multiply_high_signed, u16, a.i16[i] * b.i16[i] >> 16)
BINARY(multiply_high_unsigned, u16, (uint32_t)a.u16[i] * b.u16[i] >> 16)
BINARY(multiply_high_rounded, u16, (a.i16[i] * b.i16[i] + 0x4000) >> 15)
BINARY(multiply_wide_signed, i64, (int64_t)a.i32[2 * i] * b.i32[2 * i])
BINARY(multiply_wide_unsigned, u64, (uint64_t)a.u32[2 * i] * b.u32[2 * i])
BINARY(multiply_add_words, u32,
       (uint32_t)(a.i16[2 * i] * b.i16[2 * i]) + (uint32_t)(a.i16[2 * i + 1] * b.i16[2 * i + 1]))
BINARY(multiply_add_bytes, i16, saturate_signed(a.u8[2 * i] * b.i8[2 * i] + a.u8[2 * i + 1] * b.i8[2 * i + 1], 2))
UNARY(leading_zeros_32, u32, a.u32[i] ? __builtin_clz(a.u32[i]) : 32)
UNARY(leading_zeros_64, u64, a.u64[i] ? __builtin_clzll(a.u64[i]) : 64)

static unsigned distance(const uint8_t *a, const uint8_t *b, unsigned count)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += (unsigned)(a[i] > b[i] ? a[i] - b[i] : b[i] - a[i]);
    return sum;
}

/* mpsadbw: three bits of the immediate for each half choose where both groups of four bytes start. */
static unsigned sliding_distance(const union lanes *a, const union lanes *b, size_t lane, uint64_t immediate)
{
    size_t start = lane / 8 * 16, choice = immediate >> lane / 8 * 3;
    return distance(a->u8 + start + (choice & 4) + lane % 8, b->u8 + start + (choice & 3) * 4, 4);
}

BINARY(sum_distances, u64, distance(a.u8 + 8 * i, b.u8 + 8 * i, 8))
BINARY(sum_sliding_distances, u16, sliding_distance(&a, &b, i, operation->immediate))

/* A bit for each earlier lane that equals this one. */
static unsigned conflicts(const union lanes *value, unsigned size, unsigned lane)
{
    unsigned bits = 0;
    for (unsigned earlier = 0; earlier < lane; earlier++)
        bits |= (unsigned)(lane_get(value, size, earlier) == lane_get(value, size, lane)) << earlier;
    return bits;
}

UNARY(conflicts_32, u32, conflicts(&a, 4, (unsigned)i))
UNARY(conflicts_64, u64, conflicts(&a, 8, (unsigned)i))

enum {
    PAIRS_SUBTRACT = 1,
    PAIRS_SATURATE = 2
};

/* Each 16 bytes of the result come from the neighbouring pairs of the first source, then those of the second. */
static void combine_pairs(struct emulator *emulator, const struct operation *operation)
{
    union lanes sources[] = {read_source(emulator, operation, 0), read_source(emulator, operation, 1)}, result = {0};
    unsigned size = operation->element_size, half = 8 / size;
    for (unsigned lane = 0; lane < operation->vector_size / size; lane++) {
        const union lanes *source = &sources[lane / half % 2];
        unsigned first = lane - lane % (2 * half) + lane % half * 2;
        int64_t x = sign_extend(lane_get(source, size, first), size),
                y = sign_extend(lane_get(source, size, first + 1), size);
        int64_t value = operation->variant & PAIRS_SUBTRACT ? x - y : x + y;
        lane_set(&result, size, lane,
                 (uint64_t)(operation->variant & PAIRS_SATURATE ? saturate_signed(value, size) : value));
    }
    write_vector(emulator, operation, 0, &result, operation->vector_size);
}

static void find_least_word(struct emulator *emulator, const struct operation *operation)
{
    union lanes source = read_vector(emulator, operation, 1, 16);
    uint16_t least = 0;
    for (uint16_t lane = 1; lane < 8; lane++)
        if (source.u16[lane] < source.u16[least])
            least = lane;
    write_vector(emulator, operation, 0, &(union lanes){.u16 = {source.u16[least], least}}, 16);
}

static void multiply_without_carry(struct emulator *emulator, const struct operation *operation)
{
    union lanes a = read_source(emulator, operation, 0), b = read_source(emulator, operation, 1), result = {0};
    for (unsigned low = 0; low < operation->vector_size / 8u; low += 2) {
        uint64_t x = a.u64[low + (operation->immediate & 1)];
        for (uint64_t left = b.u64[low + (operation->immediate >> 4 & 1)]; left; left &= left - 1) {
            int bit = __builtin_ctzll(left);
            result.u64[low] ^= x << bit;
            result.u64[low + 1] ^= x >> 1 >> (63 - bit);
        }
    }
    write_vector(emulator, operation, 0, &result, operation->vector_size);
}

#define BYTE_AND_WORD_ROWS(name, handler)                                                                              \
    SSE_ROWS(name##B, handler##_8, .element_size = 1), SSE_ROWS(name##W, handler##_16, .element_size = 2)
#define ROWS_TO_32_BITS(name, handler)                                                                                 \
    BYTE_AND_WORD_ROWS(name, handler), SSE_ROWS(name##D, handler##_32, .element_size = 4)
/* The 64-bit form came with AVX-512. */
#define ROWS_TO_64_BITS(name, handler) ROWS_TO_32_BITS(name, handler), ROW(V##name##Q, handler##_64, .element_size = 8)

const struct instruction_row vector_arithmetic_rows[] = {
    ROWS_TO_64_BITS(PADD, add),
    ROW(PADDQ, add_64, .element_size = 8),
    ROWS_TO_64_BITS(PSUB, subtract),
    ROW(PSUBQ, subtract_64, .element_size = 8),
    ROWS_TO_64_BITS(PMINS, min_signed),
    ROWS_TO_64_BITS(PMAXS, max_signed),
    ROWS_TO_64_BITS(PMINU, min_unsigned),
    ROWS_TO_64_BITS(PMAXU, max_unsigned),
    ROWS_TO_64_BITS(PABS, absolute),
    ROWS_TO_32_BITS(PSIGN, apply_sign),
    BYTE_AND_WORD_ROWS(PADDS, add_signed),
    BYTE_AND_WORD_ROWS(PSUBS, subtract_signed),
    BYTE_AND_WORD_ROWS(PADDUS, add_unsigned),
    BYTE_AND_WORD_ROWS(PSUBUS, subtract_unsigned),
    BYTE_AND_WORD_ROWS(PAVG, average),
    SSE_ROWS(PMULLW, multiply_16, .element_size = 2),
    SSE_ROWS(PMULLD, multiply_32, .element_size = 4),
    ROW(VPMULLQ, multiply_64, .element_size = 8),
    SSE_ROWS(PMULHW, multiply_high_signed, .element_size = 2),
    SSE_ROWS(PMULHUW, multiply_high_unsigned, .element_size = 2),
    SSE_ROWS(PMULHRSW, multiply_high_rounded, .element_size = 2),
    SSE_ROWS(PMULDQ, multiply_wide_signed, .element_size = 8),
    SSE_ROWS(PMULUDQ, multiply_wide_unsigned, .element_size = 8),
    SSE_ROWS(PMADDWD, multiply_add_words, .element_size = 4),
    SSE_ROWS(PMADDUBSW, multiply_add_bytes, .element_size = 2),
    SSE_ROWS(PCLMULQDQ, multiply_without_carry, .element_size = 8),
    SSE_ROWS(PSADBW, sum_distances, .element_size = 8),
    SSE_ROWS(MPSADBW, sum_sliding_distances, .element_size = 2),
    SSE_ROWS(PHADDW, combine_pairs, .element_size = 2),
    SSE_ROWS(PHADDD, combine_pairs, .element_size = 4),
    SSE_ROWS(PHADDSW, combine_pairs, .variant = PAIRS_SATURATE, .element_size = 2),
    SSE_ROWS(PHSUBW, combine_pairs, .variant = PAIRS_SUBTRACT, .element_size = 2),
    SSE_ROWS(PHSUBD, combine_pairs, .variant = PAIRS_SUBTRACT, .element_size = 4),
    SSE_ROWS(PHSUBSW, combine_pairs, .variant = PAIRS_SUBTRACT | PAIRS_SATURATE, .element_size = 2),
    SSE_ROWS(PHMINPOSUW, find_least_word, .element_size = 2),
    ROW(VPOPCNTB, count_ones_8, .element_size = 1),
    ROW(VPOPCNTW, count_ones_16, .element_size = 2),
    ROW(VPOPCNTD, count_ones_32, .element_size = 4),
    ROW(VPOPCNTQ, count_ones_64, .element_size = 8),
    ROW(VPLZCNTD, leading_zeros_32, .element_size = 4),
    ROW(VPLZCNTQ, leading_zeros_64, .element_size = 8),
    ROW(VPCONFLICTD, conflicts_32, .element_size = 4),
    ROW(VPCONFLICTQ, conflicts_64, .element_size = 8),
    {0},
};
