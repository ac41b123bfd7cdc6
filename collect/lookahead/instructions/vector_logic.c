/* Bitwise logic on vectors, where each byte of the result is known if its own inputs are. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/instructions/lanewise.h"

enum logic {
    LOGIC_AND,
    LOGIC_AND_NOT,
    LOGIC_OR,
    LOGIC_XOR,
};

HOT_INLINE uint64_t combined(enum logic logic, uint64_t x, uint64_t y)
{
    return logic == LOGIC_XOR ? x ^ y : logic == LOGIC_AND ? x & y : logic == LOGIC_OR ? x | y : ~x & y;
}

static void combine_in_general(struct emulator *emulator, const struct operation *operation)
{
    struct tracked_vector a = read_tracked(emulator, operation, operation->first_source);
    struct tracked_vector b = read_tracked(emulator, operation, operation->first_source + 1u);
    SET_LANES(a.value.u64, operation->vector_size, combined(operation->variant, a.value.u64[i], b.value.u64[i]))
    a.unknown |= b.unknown;
    write_tracked(emulator, operation, 0, &a, operation->vector_size);
}

#define COMBINE(name, logic)                                                                                           \
    static void name(struct emulator *emulator, const struct operation *operation)                                     \
    {                                                                                                                  \
        RETURN_IF_PLAIN(16, u64, combined(logic, a.u64[i], b.u64[i]));                                                 \
        RETURN_IF_PLAIN(32, u64, combined(logic, a.u64[i], b.u64[i]));                                                 \
        combine_in_general(emulator, operation);                                                                       \
    }
COMBINE(bits_and, LOGIC_AND)
COMBINE(bits_and_not, LOGIC_AND_NOT)
COMBINE(bits_or, LOGIC_OR)
COMBINE(bits_xor, LOGIC_XOR)

static void zero(struct emulator *emulator, const struct operation *operation)
{
    static const union lanes zeros;
    write_vector(emulator, operation, 0, &zeros, operation->vector_size);
}

static bool notice_zeroing(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)decoded;
    if (has_same_sources(operation))
        operation->run = zero;
    return true;
}

/* The immediate is a truth table. An input that it ignores may be unknown, as when 0xff sets a register to ones. */
static void ternary(struct emulator *emulator, const struct operation *operation)
{
    struct tracked_vector a = read_tracked(emulator, operation, 0), b = read_tracked(emulator, operation, 1),
                          c = read_tracked(emulator, operation, 2), result = {0};
    unsigned table = (uint8_t)operation->immediate;
    for (unsigned row = 0; row < 8; row++) {
        uint64_t flip_a = row & 4 ? 0 : UINT64_MAX, flip_b = row & 2 ? 0 : UINT64_MAX,
                 flip_c = row & 1 ? 0 : UINT64_MAX;
        for (unsigned i = 0; table >> row & 1 && i < operation->vector_size / 8u; i++)
            result.value.u64[i] |= (a.value.u64[i] ^ flip_a) & (b.value.u64[i] ^ flip_b) & (c.value.u64[i] ^ flip_c);
    }
    result.unknown = ((table ^ table >> 4) & 0x0f ? a.unknown : 0) | ((table ^ table >> 2) & 0x33 ? b.unknown : 0) |
                     ((table ^ table >> 1) & 0x55 ? c.unknown : 0);
    write_tracked(emulator, operation, 0, &result, operation->vector_size);
}

#define LOGIC_ROWS(name, ...)                                                                                          \
    SSE_ROWS(P##name, __VA_ARGS__, .element_size = 8), ROW(VP##name##D, __VA_ARGS__, .element_size = 4),               \
        ROW(VP##name##Q, __VA_ARGS__, .element_size = 8), SSE_ROWS(name##PS, __VA_ARGS__, .element_size = 4),          \
        SSE_ROWS(name##PD, __VA_ARGS__, .element_size = 8)

const struct instruction_row vector_logic_rows[] = {
    LOGIC_ROWS(AND, bits_and, .variant = LOGIC_AND),
    LOGIC_ROWS(ANDN, bits_and_not, .variant = LOGIC_AND_NOT, .prepare = notice_zeroing),
    LOGIC_ROWS(OR, bits_or, .variant = LOGIC_OR),
    LOGIC_ROWS(XOR, bits_xor, .variant = LOGIC_XOR, .prepare = notice_zeroing),
    ROW(VPTERNLOGD, ternary, .element_size = 4),
    ROW(VPTERNLOGQ, ternary, .element_size = 8),
    {0},
};
