/* The control registers of SSE and x87. */
#include "collect/lookahead/access.h"
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/instructions/families.h"

/*
 * The C library reads it in sin() and the like, to check the rounding mode. Unknown exception flags would end all those
 * traces, so only the flags that known values have raised are set. They are in the lowest byte.
 */
static void store_mxcsr(struct emulator *emulator, const struct operation *operation)
{
    float_settle(emulator);
    uint64_t address = store_address(emulator, operation);
    emulator->tainted |= emulator->cpu.unknown_controls;
    store_integer(emulator, address, 4, emulator->cpu.mxcsr);
    if (emulator->cpu.unknown_exceptions && emulator->world.is_withheld) {
        emulator->tainted = true;
        store_integer(emulator, address, 1, 0);
    }
}

static void load_mxcsr(struct emulator *emulator, const struct operation *operation)
{
    float_settle(emulator);
    uint64_t value = read_operand(emulator, operation, 0);
    if (!emulator->tainted && value > UINT16_MAX)
        emulator_end(emulator, TRACE_FAULT);
    if (emulator->end)
        return;
    emulator->cpu.mxcsr = (uint16_t)value;
    emulator->cpu.unknown_controls |= emulator->tainted;
    emulator->cpu.unknown_exceptions = emulator->tainted;
}

static void store_x87_control(struct emulator *emulator, const struct operation *operation)
{
    emulator->tainted = emulator->cpu.unknown_controls;
    write_operand(emulator, operation, 0, emulator->cpu.x87_control);
}

static void load_x87_control(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_operand(emulator, operation, 0);
    if (emulator->end)
        return;
    emulator->cpu.x87_control = (uint16_t)((value & X87_CONTROL_WRITABLE) | X87_CONTROL_ALWAYS_SET);
    emulator->cpu.unknown_controls |= emulator->tainted;
}

const struct instruction_row float_control_rows[] = {
    SSE_ROWS(STMXCSR, store_mxcsr),
    SSE_ROWS(LDMXCSR, load_mxcsr),
    ROW(FNSTCW, store_x87_control),
    ROW(FLDCW, load_x87_control),
    {0},
};
