/* Moves between general registers and memory. */
#include "collect/lookahead/instructions/integer.h"

static void move(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, read_operand(emulator, operation, 1));
}

static void move_signed(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 1);
    write_operand(emulator, operation, 0, (uint64_t)sign_extend(value, operation->operands[1].size));
}

static void move_address(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, load_address(emulator, operation));
}

/* The source is loaded, and a 32-bit destination is extended, even if the condition fails. */
static void move_on_condition(struct emulator *emulator, const struct operation *operation)
{
    struct tracked kept = track(emulator, read_operand(emulator, operation, 0));
    struct tracked moved = track(emulator, read_operand(emulator, operation, 1));
    bool holds = read_condition(emulator, operation->variant);
    emulator->tainted |= (holds & moved.unknown) | (!holds & kept.unknown);
    /* Compilers use cmov where a branch is hard to predict, so do not branch on it here either. */
    write_operand(emulator, operation, 0, kept.value ^ ((kept.value ^ moved.value) & -(uint64_t)holds));
}

static void set_on_condition(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, read_condition(emulator, operation->variant));
}

/* A memory operand comes first, so its address is formed before the register changes. */
static void exchange(struct emulator *emulator, const struct operation *operation)
{
    struct tracked first = track(emulator, read_operand(emulator, operation, 0));
    struct tracked second = track(emulator, read_operand(emulator, operation, 1));
    write_operand(emulator, operation, 0, untrack(emulator, second));
    write_operand(emulator, operation, 1, untrack(emulator, first));
}

static void move_swapped(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, operation->operand_count - 1u);
    write_operand(emulator, operation, 0, __builtin_bswap64(value) >> (64 - 8 * operation->operand_size));
}

/* The result of a 16-bit bswap is undefined. */
static bool is_wide(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)decoded;
    return operation->operand_size >= 4;
}

static void widen_accumulator(struct emulator *emulator, const struct operation *operation)
{
    unsigned half = operation->variant;
    write_gpr(emulator, GPR_RAX, 2 * half, (uint64_t)sign_extend(read_gpr(emulator, GPR_RAX, half), half));
}

static void spread_sign(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->variant;
    write_gpr(emulator, GPR_RDX, size, -(uint64_t)top_bit(read_gpr(emulator, GPR_RAX, size), size));
}

static void translate(struct emulator *emulator, const struct operation *operation)
{
    (void)operation;
    uint64_t address = read_gpr(emulator, GPR_RBX, 8) + read_gpr(emulator, GPR_RAX, 1);
    write_gpr(emulator, GPR_RAX, 1, load_integer(emulator, address, 1));
}

const struct instruction_row move_rows[] = {
    ROW(MOV, move),
    ROW(MOVZX, move),
    ROW(MOVNTI, move),
    ROW(MOVSX, move_signed),
    ROW(MOVSXD, move_signed),
    ROW(LEA, move_address),
    CONDITION_ROWS(CMOV, move_on_condition),
    CONDITION_ROWS(SET, set_on_condition),
    ROW(XCHG, exchange),
    ROW(BSWAP, move_swapped, .prepare = is_wide),
    ROW(MOVBE, move_swapped),
    ROW(CBW, widen_accumulator, .variant = 1),
    ROW(CWDE, widen_accumulator, .variant = 2),
    ROW(CDQE, widen_accumulator, .variant = 4),
    ROW(CWD, spread_sign, .variant = 2),
    ROW(CDQ, spread_sign, .variant = 4),
    ROW(CQO, spread_sign, .variant = 8),
    ROW(XLAT, translate, .prepare = has_plain_address),
    {0},
};
