/* and, or, xor, test and not. */
#include "collect/lookahead/instructions/integer.h"

HOT_INLINE uint64_t with_flags(struct emulator *emulator, const struct operation *operation, uint64_t result)
{
    write_flags(emulator, FLAGS_STATUS, flags_of_subtract(result, 0, operation->operand_size), FLAG_ADJUST);
    return result;
}

/* Code built for size writes `and x, 0` and `or x, -1` to set x, whatever it held. */
HOT_INLINE uint64_t read_unless_absorbed(struct emulator *emulator, const struct operation *operation,
                                         uint64_t absorbing)
{
    uint64_t value = read_operand(emulator, operation, 0);
    if (emulator->tainted && operation->operands[1].kind == OPERAND_IMMEDIATE && operation->immediate == absorbing)
        emulator->tainted = false;
    return value;
}

HOT_INLINE uint64_t common_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_unless_absorbed(emulator, operation, 0);
    return with_flags(emulator, operation, value & read_operand(emulator, operation, 1));
}

HOT_INLINE void test_bits(struct emulator *emulator, const struct operation *operation)
{
    common_bits(emulator, operation);
}

HOT_INLINE void and_bits(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, common_bits(emulator, operation));
}

HOT_INLINE void or_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_unless_absorbed(emulator, operation, UINT64_MAX);
    write_operand(emulator, operation, 0,
                  with_flags(emulator, operation, value | read_operand(emulator, operation, 1)));
}

HOT_INLINE void xor_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t a, b;
    read_cancelling_operands(emulator, operation, &a, &b);
    write_operand(emulator, operation, 0, with_flags(emulator, operation, a ^ b));
}

static void invert(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, ~read_operand(emulator, operation, 0));
}

FAST_FORMS(test_bits, BINARY_AND_BYTE_FORMS)
FAST_FORMS(and_bits, BINARY_FORMS)
FAST_FORMS(or_bits, BINARY_FORMS)
FAST_FORMS(xor_bits, BINARY_FORMS)

const struct instruction_row logic_rows[] = {
    FAST_ROW(TEST, test_bits), FAST_ROW(AND, and_bits), FAST_ROW(OR, or_bits),
    FAST_ROW(XOR, xor_bits),   ROW(NOT, invert),        {0},
};
