/* Instructions that only read or set flags. */
#include "collect/lookahead/instructions/integer.h"

enum {
    FLAGS_LOW_BYTE = FLAGS_STATUS & 0xff,
    FLAG_ALWAYS_SET = 0x2
};

static const struct operand ah = {.kind = OPERAND_HIGH_BYTE, .number = GPR_RAX, .size = 1, .width = 1};

static void clear_flag(struct emulator *emulator, const struct operation *operation)
{
    write_flags(emulator, operation->variant, 0, 0);
}

static void set_flag(struct emulator *emulator, const struct operation *operation)
{
    write_flags(emulator, operation->variant, operation->variant, 0);
}

static void flip_flag(struct emulator *emulator, const struct operation *operation)
{
    write_flags(emulator, operation->variant, ~read_flags(emulator, operation->variant), 0);
}

static void flags_to_ah(struct emulator *emulator, const struct operation *operation)
{
    (void)operation;
    write_rare_operand(emulator, &ah, read_flags(emulator, FLAGS_LOW_BYTE) | FLAG_ALWAYS_SET);
}

static void ah_to_flags(struct emulator *emulator, const struct operation *operation)
{
    (void)operation;
    write_flags(emulator, FLAGS_LOW_BYTE, (uint32_t)read_rare_operand(emulator, &ah), 0);
}

const struct instruction_row flag_rows[] = {
    ROW(CLC, clear_flag, .variant = FLAG_CARRY),
    ROW(STC, set_flag, .variant = FLAG_CARRY),
    ROW(CMC, flip_flag, .variant = FLAG_CARRY),
    ROW(CLD, clear_flag, .variant = FLAG_DIRECTION),
    ROW(STD, set_flag, .variant = FLAG_DIRECTION),
    ROW(LAHF, flags_to_ah),
    ROW(SAHF, ah_to_flags),
    {0},
};
