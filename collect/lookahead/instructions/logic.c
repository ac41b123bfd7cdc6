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

static void and_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_unless_absorbed(emulator, operation, 0);
    value = with_flags(emulator, operation, value & read_operand(emulator, operation, 1));
    if (operation->mnemonic != ZYDIS_MNEMONIC_TEST)
        write_operand(emulator, operation, 0, value);
}

static void or_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_unless_absorbed(emulator, operation, UINT64_MAX);
    write_operand(emulator, operation, 0,
                  with_flags(emulator, operation, value | read_operand(emulator, operation, 1)));
}

static void xor_bits(struct emulator *emulator, const struct operation *operation)
{
    uint64_t a, b;
    read_cancelling_operands(emulator, operation, &a, &b);
    write_operand(emulator, operation, 0, with_flags(emulator, operation, a ^ b));
}

static void invert(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, ~read_operand(emulator, operation, 0));
}

const struct instruction_row logic_rows[] = {
    ROW(TEST, and_bits), ROW(AND, and_bits), ROW(OR, or_bits), ROW(XOR, xor_bits), ROW(NOT, invert), {0},
};
