/* The mask registers of AVX-512. A row's element size is the instruction's width. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/vector_access.h"

enum mask_function {
    MASK_AND,
    MASK_AND_NOT,
    MASK_OR,
    MASK_XOR,
    MASK_XNOR,
    MASK_ADD,
    MASK_JOIN,
};

static uint64_t read_bits(struct emulator *emulator, const struct operation *operation, unsigned index)
{
    return read_operand(emulator, operation, index) & size_mask(operation->element_size);
}

static void write_bits(struct emulator *emulator, const struct operation *operation, uint64_t value)
{
    write_operand(emulator, operation, 0, value & size_mask(operation->element_size));
}

static void move(struct emulator *emulator, const struct operation *operation)
{
    write_bits(emulator, operation, read_bits(emulator, operation, 1));
}

static void invert(struct emulator *emulator, const struct operation *operation)
{
    write_bits(emulator, operation, ~read_bits(emulator, operation, 1));
}

static void combine(struct emulator *emulator, const struct operation *operation)
{
    enum mask_function function = operation->variant;
    bool cancels = (function == MASK_XOR || function == MASK_XNOR) && has_same_sources(operation);
    uint64_t a = cancels ? 0 : read_bits(emulator, operation, 1), b = cancels ? 0 : read_bits(emulator, operation, 2);
    unsigned half = 4u * operation->element_size;
    const uint64_t results[] = {
        [MASK_AND] = a & b,
        [MASK_AND_NOT] = ~a & b,
        [MASK_OR] = a | b,
        [MASK_XOR] = a ^ b,
        [MASK_XNOR] = ~(a ^ b),
        [MASK_ADD] = a + b,
        [MASK_JOIN] = a << half | (b & low_bits(half)),
    };
    write_bits(emulator, operation, results[function]);
}

/* The variant says whether to the left. */
static void shift(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_bits(emulator, operation, 1), count = (uint8_t)operation->immediate;
    write_bits(emulator, operation, count >= 64 ? 0 : operation->variant ? value << count : value >> count);
}

static void test_union(struct emulator *emulator, const struct operation *operation)
{
    uint64_t bits = read_bits(emulator, operation, 0) | read_bits(emulator, operation, 1);
    write_flags(emulator, FLAGS_STATUS,
                !bits                                        ? FLAG_ZERO
                : bits == size_mask(operation->element_size) ? FLAG_CARRY
                                                             : 0,
                0);
}

static void test(struct emulator *emulator, const struct operation *operation)
{
    uint64_t a = read_bits(emulator, operation, 0), b = read_bits(emulator, operation, 1);
    write_flags(emulator, FLAGS_STATUS, (a & b ? 0 : FLAG_ZERO) | (~a & b ? 0 : FLAG_CARRY), 0);
}

/* Each bit fills a lane, or with a variant, that many bytes of the mask go to every lane. */
static void spread(struct emulator *emulator, const struct operation *operation)
{
    uint64_t bits = read_operand(emulator, operation, 1);
    union lanes result = {0};
    for (unsigned lane = 0; lane < operation->vector_size / operation->element_size; lane++)
        lane_set(&result, operation->element_size, lane,
                 operation->variant ? bits & size_mask(operation->variant) : -(bits >> lane & 1));
    write_vector(emulator, operation, 0, &result, operation->vector_size);
}

#define MASK_ROWS(name, ...)                                                                                           \
    ROW(name##B, __VA_ARGS__, .element_size = 1), ROW(name##W, __VA_ARGS__, .element_size = 2),                        \
        ROW(name##D, __VA_ARGS__, .element_size = 4), ROW(name##Q, __VA_ARGS__, .element_size = 8)

const struct instruction_row vector_mask_rows[] = {
    MASK_ROWS(KMOV, move),
    MASK_ROWS(KNOT, invert),
    MASK_ROWS(KAND, combine, .variant = MASK_AND),
    MASK_ROWS(KANDN, combine, .variant = MASK_AND_NOT),
    MASK_ROWS(KOR, combine, .variant = MASK_OR),
    MASK_ROWS(KXOR, combine, .variant = MASK_XOR),
    MASK_ROWS(KXNOR, combine, .variant = MASK_XNOR),
    MASK_ROWS(KADD, combine, .variant = MASK_ADD),
    ROW(KUNPCKBW, combine, .variant = MASK_JOIN, .element_size = 2),
    ROW(KUNPCKWD, combine, .variant = MASK_JOIN, .element_size = 4),
    ROW(KUNPCKDQ, combine, .variant = MASK_JOIN, .element_size = 8),
    MASK_ROWS(KSHIFTL, shift, .variant = true),
    MASK_ROWS(KSHIFTR, shift, .variant = false),
    MASK_ROWS(KORTEST, test_union),
    MASK_ROWS(KTEST, test),
    MASK_ROWS(VPMOVM2, spread),
    ROW(VPBROADCASTMB2Q, spread, .variant = 1, .element_size = 8),
    ROW(VPBROADCASTMW2D, spread, .variant = 2, .element_size = 4),
    {0},
};
