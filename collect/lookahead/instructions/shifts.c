/* Shifts and rotations. A count of 0 keeps the flags, and overflow is defined only for a count of 1. */
#include "collect/lookahead/instructions/integer.h"

enum {
    FLAGS_OF_ROTATION = FLAG_CARRY | FLAG_OVERFLOW
};

struct shift {
    uint64_t value;
    unsigned count, size, bits;
};

HOT_INLINE struct shift read_shift(struct emulator *emulator, const struct operation *operation, unsigned value_index)
{
    unsigned size = operation->operands[0].size;
    uint64_t value = read_operand(emulator, operation, value_index);
    unsigned count = (unsigned)read_operand(emulator, operation, value_index + 1) & (size == 8 ? 63 : 31);
    return (struct shift){value, count, size, 8 * size};
}

/* In every kind, a count of 1 overflows if it changes the sign. An unknown count may be any. */
HOT_INLINE void write_shifted(struct emulator *emulator, const struct operation *operation, struct shift shift,
                              uint64_t result, bool carry, uint32_t which, uint32_t undefined)
{
    if (shift.count || emulator->tainted) {
        uint32_t flags = result_flags(result, shift.size) | flag_if(carry, FLAG_CARRY) |
                         flag_if(top_bit(result ^ shift.value, shift.size), FLAG_OVERFLOW);
        write_flags(emulator, which, flags, (undefined | flag_if(shift.count != 1, FLAG_OVERFLOW)));
    }
    write_operand(emulator, operation, 0, result);
}

HOT_INLINE bool last_out_left(struct shift shift)
{
    return shift.value >> ((shift.bits - shift.count) & 63) & 1;
}

HOT_INLINE bool last_out_right(uint64_t value, unsigned count)
{
    return value >> ((count - 1) & 63) & 1;
}

/* The variant says whether to the left. */
static void shift_logically(struct emulator *emulator, const struct operation *operation)
{
    struct shift shift = read_shift(emulator, operation, 0);
    uint64_t result = operation->variant ? shift.value << shift.count : shift.value >> shift.count;
    bool carry = operation->variant ? last_out_left(shift) : last_out_right(shift.value, shift.count);
    write_shifted(emulator, operation, shift, result, carry, FLAGS_STATUS,
                  FLAG_ADJUST | flag_if(shift.count >= shift.bits, FLAG_CARRY));
}

static void shift_signed(struct emulator *emulator, const struct operation *operation)
{
    struct shift shift = read_shift(emulator, operation, 0);
    int64_t value = sign_extend(shift.value, shift.size);
    write_shifted(emulator, operation, shift, (uint64_t)(value >> shift.count),
                  last_out_right((uint64_t)value, shift.count), FLAGS_STATUS, FLAG_ADJUST);
}

/* count is at most shift.bits. */
HOT_INLINE uint64_t rotated_left(struct shift shift, unsigned count)
{
    return shift.value << (count & 63) | shift.value >> ((shift.bits - count) & 63);
}

HOT_INLINE uint64_t rotated_right(struct shift shift)
{
    return rotated_left(shift, shift.bits - (shift.count & (shift.bits - 1)));
}

/* The variant says whether to the left. */
static void rotate(struct emulator *emulator, const struct operation *operation)
{
    struct shift shift = read_shift(emulator, operation, 0);
    uint64_t result = operation->variant ? rotated_left(shift, shift.count & (shift.bits - 1)) : rotated_right(shift);
    bool carry = operation->variant ? result & 1 : top_bit(result, shift.size);
    write_shifted(emulator, operation, shift, result, carry, FLAGS_OF_ROTATION, 0);
}

/* The variant says whether to the left. */
static void rotate_through_carry(struct emulator *emulator, const struct operation *operation)
{
    struct shift shift = read_shift(emulator, operation, 0);
    unsigned width = shift.bits + 1, count = shift.count % width, left = operation->variant ? count : width - count;
    uint128 ring = (uint128)read_flags(emulator, FLAG_CARRY) << shift.bits | shift.value;
    ring = ring << left | ring >> (width - left);
    write_shifted(emulator, operation, shift, (uint64_t)ring, ring >> shift.bits & 1, FLAGS_OF_ROTATION, 0);
}

/* The variant says whether to the left. */
static void shift_double(struct emulator *emulator, const struct operation *operation)
{
    struct shift shift = read_shift(emulator, operation, 1);
    uint64_t fill = shift.value;
    shift.value = read_operand(emulator, operation, 0);
    if (shift.count > shift.bits) {
        emulator->tainted = true;
        emulator->unknown_source = operation->mnemonic;
    }
    uint128 result = operation->variant ? ((uint128)shift.value << shift.bits | fill) << shift.count >> shift.bits
                                        : ((uint128)fill << shift.bits | shift.value) >> shift.count;
    bool carry = operation->variant ? last_out_left(shift) : last_out_right(shift.value, shift.count);
    write_shifted(emulator, operation, shift, (uint64_t)result, carry, FLAGS_STATUS, FLAG_ADJUST);
}

static void shift_without_flags(struct emulator *emulator, const struct operation *operation)
{
    struct shift shift = read_shift(emulator, operation, 1);
    uint64_t result = operation->mnemonic == ZYDIS_MNEMONIC_SHLX   ? shift.value << shift.count
                      : operation->mnemonic == ZYDIS_MNEMONIC_SHRX ? shift.value >> shift.count
                      : operation->mnemonic == ZYDIS_MNEMONIC_RORX
                          ? rotated_right(shift)
                          : (uint64_t)(sign_extend(shift.value, shift.size) >> shift.count);
    write_operand(emulator, operation, 0, result);
}

const struct instruction_row shift_rows[] = {
    ROW(SHL, shift_logically, .variant = true),
    ROW(SHR, shift_logically, .variant = false),
    ROW(SAR, shift_signed),
    ROW(ROL, rotate, .variant = true),
    ROW(ROR, rotate, .variant = false),
    ROW(RCL, rotate_through_carry, .variant = true),
    ROW(RCR, rotate_through_carry, .variant = false),
    ROW(SHLD, shift_double, .variant = true),
    ROW(SHRD, shift_double, .variant = false),
    ROW(SHLX, shift_without_flags),
    ROW(SHRX, shift_without_flags),
    ROW(SARX, shift_without_flags),
    ROW(RORX, shift_without_flags),
    {0},
};
