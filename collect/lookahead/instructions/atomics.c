/* Exchanges that also add or compare. In a private view of memory, no other thread comes between load and store. */
#include "collect/lookahead/instructions/integer.h"

static void exchange_and_add(struct emulator *emulator, const struct operation *operation)
{
    struct tracked old = track(emulator, read_operand(emulator, operation, 0));
    uint64_t added = read_operand(emulator, operation, 1), sum = old.value + added;
    emulator->tainted |= old.unknown;
    write_flags(emulator, FLAGS_STATUS, sum_flags(old.value, added, sum, operation->operand_size), 0);
    write_operand(emulator, operation, 0, sum);
    if (!same_register(&operation->operands[0], &operation->operands[1]))
        write_operand(emulator, operation, 1, untrack(emulator, old));
}

static void compare_and_exchange(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operand_size;
    struct tracked replacement = track(emulator, read_operand(emulator, operation, 1));
    uint64_t found = read_operand(emulator, operation, 0), expected = read_gpr(emulator, GPR_RAX, size);
    bool undecided = emulator->tainted;
    write_flags(emulator, FLAGS_STATUS, difference_flags(expected, found, expected - found, size), 0);
    if (undecided || found == expected) {
        emulator->tainted |= replacement.unknown;
        write_operand(emulator, operation, 0, replacement.value);
    }
    if (undecided || found != expected)
        write_gpr(emulator, GPR_RAX, size, found);
}

/* cmpxchg8b and cmpxchg16b; the variant is the size of each half. */
static void compare_and_exchange_pair(struct emulator *emulator, const struct operation *operation)
{
    unsigned half = operation->variant;
    uint64_t address = store_address(emulator, operation);
    if (half == 8 && address % 16)
        emulator_end(emulator, TRACE_FAULT);
    if (emulator->end)
        return;
    uint64_t low = load_integer(emulator, address, half), high = load_integer(emulator, address + half, half);
    uint64_t expected_low = read_gpr(emulator, GPR_RAX, half), expected_high = read_gpr(emulator, GPR_RDX, half);
    bool equal = low == expected_low && high == expected_high, undecided = emulator->tainted;
    write_flags(emulator, FLAG_ZERO, flag_if(equal, FLAG_ZERO), 0);
    if (undecided || equal) {
        store_integer(emulator, address, half, read_gpr(emulator, GPR_RBX, half));
        store_integer(emulator, address + half, half, read_gpr(emulator, GPR_RCX, half));
    }
    if (undecided || !equal) {
        write_gpr(emulator, GPR_RAX, half, low);
        write_gpr(emulator, GPR_RDX, half, high);
    }
}

const struct instruction_row atomic_rows[] = {
    ROW(XADD, exchange_and_add),
    ROW(CMPXCHG, compare_and_exchange),
    ROW(CMPXCHG8B, compare_and_exchange_pair, .variant = 4),
    ROW(CMPXCHG16B, compare_and_exchange_pair, .variant = 8),
    {0},
};
