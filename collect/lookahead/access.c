#include "collect/lookahead/access.h"

#include "collect/lookahead/vector_access.h"

void end_unless_done(struct emulator *emulator, enum view_result result)
{
    if (result == VIEW_UNREADABLE)
        emulator_end(emulator, TRACE_FAULT);
    else if (result == VIEW_FULL)
        emulator_end(emulator, TRACE_TOO_MANY_PAGES);
    else if (result == VIEW_CODE_CHANGED)
        emulator_end(emulator, TRACE_CODE_CHANGED);
}

void load_bytes(struct emulator *emulator, uint64_t address, void *bytes, size_t size)
{
    /* The address may be made of unknowns, and then says nothing about a fault. */
    if (emulator->tainted) {
        memset(bytes, 0, size);
        return;
    }
    /* A trace's first load from a page always comes this way. */
    pace_add_load(&emulator->pace, emulator->cpu.rip, address, emulator->instructions);
    struct world *world = &emulator->world;
    enum view_result result =
        world_holds(world, address) ? VIEW_UNREADABLE : memory_view_load(&emulator->memory, address, bytes, size);
    if (result == VIEW_UNREADABLE) {
        memset(bytes, 0, size);
        if ((world_holds(world, address) || world_adopts(emulator, address)) && world_load(world, address, bytes, size))
            result = VIEW_KNOWN;
    }
    emulator->tainted = result != VIEW_KNOWN;
    end_unless_done(emulator, result);
}

void store_bytes(struct emulator *emulator, uint64_t address, const void *bytes, size_t size)
{
    if (!emulator->end)
        end_unless_done(emulator,
                        memory_view_store(&emulator->memory, address, emulator->tainted ? NULL : bytes, size));
}

uint64_t load_integer_slowly(struct emulator *emulator, uint64_t address, unsigned size)
{
    uint64_t value = 0;
    load_bytes(emulator, address, &value, size);
    return value;
}

uint64_t read_rare_operand(struct emulator *emulator, const struct operand *operand)
{
    if (operand->kind == OPERAND_HIGH_BYTE)
        return read_gpr(emulator, operand->number, 2) >> 8;
    if (operand->kind == OPERAND_MASK)
        return read_mask(emulator, operand->number);
    unsigned size = MIN_OF(operand->size, 8u);
    return read_vector_bytes(emulator, operand->number, 0, size)->u64[0] & size_mask(size);
}

void write_rare_operand(struct emulator *emulator, const struct operand *operand, uint64_t value)
{
    if (operand->kind == OPERAND_MASK)
        write_mask(emulator, operand->number, value);
    else
        write_gpr(emulator, operand->number, 2, (value & 0xff) << 8 | (emulator->cpu.gprs[operand->number] & 0xff));
}
