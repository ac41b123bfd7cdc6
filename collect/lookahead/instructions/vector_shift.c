/* Shifts and rotations of the bits in each lane. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/instructions/lanewise.h"

enum shift {
    SHIFT_LEFT,
    SHIFT_RIGHT,
    SHIFT_RIGHT_SIGNED,
    ROTATE_LEFT,
    ROTATE_RIGHT,
};

/* Unlike the scalar shifts, these do not wrap the count. */
HOT_INLINE uint64_t shifted(enum shift shift, uint64_t value, uint64_t count, unsigned size)
{
    unsigned bits = 8 * size;
    switch (shift) {
    case SHIFT_LEFT:
        return count < bits ? value << count : 0;
    case SHIFT_RIGHT:
        return count < bits ? value >> count : 0;
    case SHIFT_RIGHT_SIGNED:
        return (uint64_t)(sign_extend(value, size) >> MIN_OF(count, 63));
    case ROTATE_LEFT:
        return value << count % bits | value >> -count % bits;
    default:
        return value >> count % bits | value << -count % bits;
    }
}

static void shift_by(struct emulator *emulator, const struct operation *operation, const union lanes *counts,
                     uint64_t count)
{
    union lanes value = read_source(emulator, operation, 0);
    unsigned size = operation->vector_size;
    enum shift shift = operation->variant;
    if (operation->element_size == 2) {
        SET_LANES(value.u16, size, shifted(shift, value.u16[i], counts ? counts->u16[i] : count, 2))
    } else if (operation->element_size == 4) {
        SET_LANES(value.u32, size, shifted(shift, value.u32[i], counts ? counts->u32[i] : count, 4))
    } else {
        SET_LANES(value.u64, size, shifted(shift, value.u64[i], counts ? counts->u64[i] : count, 8))
    }
    write_vector(emulator, operation, 0, &value, size);
}

static void shift_all(struct emulator *emulator, const struct operation *operation)
{
    unsigned index = operation->first_source + 1u;
    uint64_t count = (uint8_t)operation->immediate;
    if (operation->operands[index].kind != OPERAND_IMMEDIATE) {
        struct operation plain = without_write_mask(operation);
        count = read_vector(emulator, &plain, index, 8).u64[0];
    }
    shift_by(emulator, operation, NULL, count);
}

static void shift_each(struct emulator *emulator, const struct operation *operation)
{
    union lanes counts = read_source(emulator, operation, 1);
    shift_by(emulator, operation, &counts, 0);
}

#define EVEX_ROWS(name, suffix, shift, size)                                                                           \
    ROW(V##name##suffix, shift_all, .variant = (shift), .element_size = (size)),                                       \
        ROW(V##name##V##suffix, shift_each, .variant = (shift), .element_size = (size))
#define SHIFT_ROWS(name, suffix, shift, size)                                                                          \
    ROW(name##suffix, shift_all, .variant = (shift), .element_size = (size)), EVEX_ROWS(name, suffix, shift, size)

const struct instruction_row vector_shift_rows[] = {
    SHIFT_ROWS(PSLL, W, SHIFT_LEFT, 2),         SHIFT_ROWS(PSLL, D, SHIFT_LEFT, 4),
    SHIFT_ROWS(PSLL, Q, SHIFT_LEFT, 8),         SHIFT_ROWS(PSRL, W, SHIFT_RIGHT, 2),
    SHIFT_ROWS(PSRL, D, SHIFT_RIGHT, 4),        SHIFT_ROWS(PSRL, Q, SHIFT_RIGHT, 8),
    SHIFT_ROWS(PSRA, W, SHIFT_RIGHT_SIGNED, 2), SHIFT_ROWS(PSRA, D, SHIFT_RIGHT_SIGNED, 4),
    EVEX_ROWS(PSRA, Q, SHIFT_RIGHT_SIGNED, 8),  EVEX_ROWS(PROL, D, ROTATE_LEFT, 4),
    EVEX_ROWS(PROL, Q, ROTATE_LEFT, 8),         EVEX_ROWS(PROR, D, ROTATE_RIGHT, 4),
    EVEX_ROWS(PROR, Q, ROTATE_RIGHT, 8),        {0},
};
