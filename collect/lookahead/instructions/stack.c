/* Pushes and pops. The stack pointer stays known when the value is not. */
#include "collect/lookahead/instructions/integer.h"

enum {
    FLAGS_NEVER_PUSHED = 0x30000, /* resume and virtual-8086 */
    FLAGS_OF_MODE = 0x244100,     /* trap, nested task, alignment check and ID */
};

HOT_INLINE void push_value(struct emulator *emulator, struct tracked value, unsigned size)
{
    uint64_t top = read_gpr(emulator, GPR_RSP, 8) - size;
    if (!require_known(emulator, TRACE_UNKNOWN_STORE))
        return;
    store_integer(emulator, top, size, untrack(emulator, value));
    if (!emulator->end)
        emulator->cpu.gprs[GPR_RSP] = top;
}

/* Takes the value at the register `from`, and leaves the stack pointer just above it. */
HOT_INLINE uint64_t pop_value(struct emulator *emulator, unsigned from, unsigned size)
{
    struct tracked top = track(emulator, read_gpr(emulator, from, 8));
    struct tracked value = track(emulator, load_integer(emulator, untrack(emulator, top), size));
    if (!emulator->end)
        write_gpr(emulator, GPR_RSP, 8, untrack(emulator, top) + size);
    return untrack(emulator, value);
}

static void push(struct emulator *emulator, const struct operation *operation)
{
    push_value(emulator, track(emulator, read_operand(emulator, operation, 0)), operation->operand_size);
}

static void pop(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = pop_value(emulator, GPR_RSP, operation->operand_size);
    if (!emulator->end)
        write_operand(emulator, operation, 0, value);
}

static void leave(struct emulator *emulator, const struct operation *operation)
{
    uint64_t frame = pop_value(emulator, GPR_RBP, operation->operand_size);
    if (!emulator->end)
        write_gpr(emulator, GPR_RBP, operation->operand_size, frame);
}

static void push_flags(struct emulator *emulator, const struct operation *operation)
{
    uint32_t flags = read_flags(emulator, ~(uint32_t)FLAGS_NEVER_PUSHED);
    push_value(emulator, track(emulator, flags), operation->operand_size);
}

static void pop_flags(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->operand_size;
    uint64_t flags = load_integer(emulator, read_gpr(emulator, GPR_RSP, 8), size);
    /* A change of mode can make later instructions trap. */
    if (!emulator->tainted && (flags ^ emulator->cpu.flags) & size_mask(size) & FLAGS_OF_MODE) {
        emulator_end(emulator, TRACE_UNSUPPORTED);
        return;
    }
    emulator->tainted = false;
    flags = pop_value(emulator, GPR_RSP, size);
    write_flags(emulator, FLAGS_STATUS | FLAG_DIRECTION, (uint32_t)flags, 0);
}

const struct instruction_row stack_rows[] = {
    ROW(PUSH, push),         ROW(POP, pop),        ROW(LEAVE, leave),     ROW(PUSHF, push_flags),
    ROW(PUSHFQ, push_flags), ROW(POPF, pop_flags), ROW(POPFQ, pop_flags), {0},
};
