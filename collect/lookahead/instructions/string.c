/* String instructions. Long copies and fills go to the memory view whole, so that they cost little at any length. */
#include "collect/lookahead/instructions/integer.h"

enum {
    /* More elements than this, taken one by one, would overrun the pause. */
    MOST_STEPS = 1 << 14,
    BULK_BYTES_PER_CYCLE = 32,
    FEWEST_BULK_BYTES = 32,
};

/* The variant: which operands an instruction has, and its prefix. */
enum {
    USES_SOURCE = 1,
    USES_DESTINATION = 2,
    COMPARES = 4,
    REPEATS = 8,
    WHILE_EQUAL = 16,

    STRING_MOVE = USES_SOURCE | USES_DESTINATION,
    STRING_STORE = USES_DESTINATION,
    STRING_LOAD = USES_SOURCE,
    STRING_COMPARE = USES_SOURCE | USES_DESTINATION | COMPARES,
    STRING_SCAN = USES_DESTINATION | COMPARES,
};

static uint32_t registers_advanced(unsigned kind)
{
    return flag_if(kind & USES_SOURCE, 1u << GPR_RSI) | flag_if(kind & USES_DESTINATION, 1u << GPR_RDI) |
           flag_if(kind & REPEATS, 1u << GPR_RCX);
}

static void advance(struct cpu_state *cpu, const struct operation *operation, uint64_t count)
{
    uint64_t bytes = count * operation->operand_size, distance = cpu->flags & FLAG_DIRECTION ? -bytes : bytes;
    cpu->gprs[GPR_RSI] += operation->variant & USES_SOURCE ? distance : 0;
    cpu->gprs[GPR_RDI] += operation->variant & USES_DESTINATION ? distance : 0;
    cpu->gprs[GPR_RCX] -= operation->variant & REPEATS ? count : 0;
}

/* For when it is not known where the instruction works, or how far it goes. */
static void lose_track(struct emulator *emulator, unsigned kind)
{
    if (kind & COMPARES)
        emulator->cpu.unknown_flags |= FLAGS_STATUS;
    else if (kind & USES_DESTINATION)
        emulator_end(emulator, TRACE_UNKNOWN_STORE);
    else
        emulator->cpu.unknown_gprs |= 1u << GPR_RAX;
    emulator->cpu.unknown_gprs |= registers_advanced(kind);
}

/* One element. False if a repetition ends here, whatever its count. */
static bool step(struct emulator *emulator, const struct operation *operation)
{
    struct cpu_state *cpu = &emulator->cpu;
    unsigned kind = operation->variant, size = operation->operand_size;
    bool goes_on = true;
    emulator->tainted = false;
    uint64_t value =
        kind & USES_SOURCE ? load_integer(emulator, cpu->gprs[GPR_RSI], size) : read_gpr(emulator, GPR_RAX, size);
    if (kind & COMPARES) {
        uint64_t other = load_integer(emulator, cpu->gprs[GPR_RDI], size);
        write_flags(emulator, FLAGS_STATUS, difference_flags(value, other, value - other, size), 0);
        if (emulator->tainted && kind & REPEATS)
            lose_track(emulator, kind);
        goes_on = !emulator->tainted && (value == other) == ((kind & WHILE_EQUAL) != 0);
    } else if (kind & USES_DESTINATION) {
        store_integer(emulator, cpu->gprs[GPR_RDI], size, value);
    } else {
        write_gpr(emulator, GPR_RAX, size, value);
    }
    if (!emulator->end)
        advance(cpu, operation, 1);
    return goes_on && !emulator->end;
}

/* False if it has to go element by element. */
static bool run_in_bulk(struct emulator *emulator, const struct operation *operation)
{
    struct cpu_state *cpu = &emulator->cpu;
    unsigned kind = operation->variant, size = operation->operand_size;
    uint64_t count = cpu->gprs[GPR_RCX], bytes = count * size;
    if (kind & COMPARES || !(kind & USES_DESTINATION) || count > UINT32_MAX || bytes < FEWEST_BULK_BYTES)
        return false;
    uint64_t below = cpu->flags & FLAG_DIRECTION ? bytes - size : 0;
    struct view_transfer transfer = {.to = cpu->gprs[GPR_RDI] - below, .size = bytes, .is_copy = kind & USES_SOURCE};
    if (transfer.is_copy) {
        transfer.from = cpu->gprs[GPR_RSI] - below;
        /* An overlap is harmless only when a forward copy moves bytes down, as in memmove. */
        if (transfer.to - transfer.from < bytes || (below && transfer.from - transfer.to < bytes))
            return false;
    } else {
        transfer.pattern = read_gpr(emulator, GPR_RAX, size) * (UINT64_MAX / size_mask(size));
        if (emulator->tainted)
            return false;
    }
    end_unless_done(emulator, memory_view_transfer(&emulator->memory, &transfer));
    if (!emulator->end) {
        advance(cpu, operation, count);
        pace_add_stall(&emulator->pace, bytes / BULK_BYTES_PER_CYCLE);
    }
    return true;
}

static void repeat(struct emulator *emulator, const struct operation *operation)
{
    uint64_t steps = 0;
    while (emulator->cpu.gprs[GPR_RCX] && step(emulator, operation))
        if (++steps == MOST_STEPS && emulator->cpu.gprs[GPR_RCX]) {
            emulator_end(emulator, TRACE_OUT_OF_TIME);
            break;
        }
    pace_add_stall(&emulator->pace, steps * operation->operand_size < FEWEST_BULK_BYTES ? 0 : steps);
}

static void run_string(struct emulator *emulator, const struct operation *operation)
{
    const struct cpu_state *cpu = &emulator->cpu;
    unsigned kind = operation->variant;
    if (kind & REPEATS && !(cpu->unknown_gprs >> GPR_RCX & 1) && !cpu->gprs[GPR_RCX])
        return;
    if (cpu->unknown_gprs & registers_advanced(kind) || cpu->unknown_flags & FLAG_DIRECTION)
        lose_track(emulator, kind);
    else if (!(kind & REPEATS))
        step(emulator, operation);
    else if (!run_in_bulk(emulator, operation))
        repeat(emulator, operation);
}

/* Compilers emit neither 32-bit addresses nor segments here, and repne is defined only for comparisons. */
static bool take_prefixes(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    ZydisInstructionAttributes prefixes = decoded->attributes;
    if (prefixes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE))
        operation->variant |= REPEATS | WHILE_EQUAL;
    else if (prefixes & ZYDIS_ATTRIB_HAS_REPNE)
        operation->variant |= REPEATS;
    return has_plain_address(operation, decoded) &&
           (operation->variant & COMPARES || !(prefixes & ZYDIS_ATTRIB_HAS_REPNE));
}

#define STRING_ROW(name, kind) ROW(name, run_string, .variant = (kind), .prepare = take_prefixes)
#define STRING_ROWS(name, kind)                                                                                        \
    STRING_ROW(name##B, kind), STRING_ROW(name##W, kind), STRING_ROW(name##D, kind), STRING_ROW(name##Q, kind)

const struct instruction_row string_rows[] = {
    STRING_ROWS(MOVS, STRING_MOVE),    STRING_ROWS(STOS, STRING_STORE), STRING_ROWS(LODS, STRING_LOAD),
    STRING_ROWS(CMPS, STRING_COMPARE), STRING_ROWS(SCAS, STRING_SCAN),  {0},
};
