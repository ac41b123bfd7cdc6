#include "collect/lookahead/vector_access.h"

static bool is_readable(struct emulator *emulator, uint64_t address, unsigned size)
{
    return memory_view_page(&emulator->memory, address) && memory_view_page(&emulator->memory, address + size - 1);
}

static void load_vector(struct emulator *emulator, const struct operation *operation, unsigned size, union lanes *value)
{
    uint64_t address = load_address(emulator, operation), active = active_lanes(emulator, operation);
    unsigned step = operation->element_size;
    /* Only then does one bit of the mask surely govern one element in memory. */
    bool lane_for_lane = operation->write_mask && step && size == operation->vector_size;
    if (!lane_for_lane || emulator->tainted || is_readable(emulator, address, size)) {
        load_bytes(emulator, address, value, size);
        return;
    }
    for (unsigned lane = 0; lane < size / step; lane++)
        if (active >> lane & 1)
            load_bytes(emulator, address + lane * step, value->u8 + lane * step, step);
}

union lanes read_vector(struct emulator *emulator, const struct operation *operation, unsigned index, unsigned size)
{
    const struct operand *operand = &operation->operands[index];
    if (operand->kind == OPERAND_VECTOR)
        return *read_vector_bytes(emulator, operand->number, 0, size);
    union lanes value = {0};
    load_vector(emulator, operation, operand->size, &value);
    for (unsigned offset = operand->size; operation->broadcast && offset < VECTOR_BYTES; offset += operand->size)
        memcpy(value.u8 + offset, value.u8, operand->size);
    return value;
}

void clear_vector_from(struct emulator *emulator, unsigned number, unsigned offset)
{
    memset(emulator->cpu.vectors[number].u8 + offset, 0, VECTOR_BYTES - offset);
    emulator->cpu.unknown_vector_bytes[number] &= low_bits(offset);
}

static void store_vector(struct emulator *emulator, const struct operation *operation, const union lanes *value,
                         unsigned size)
{
    uint64_t address = store_address(emulator, operation), active = active_lanes(emulator, operation);
    if (!operation->write_mask || emulator->tainted) {
        store_bytes(emulator, address, value, size);
        return;
    }
    unsigned step = operation->element_size;
    for (unsigned lane = 0; lane < size / step; lane++)
        if (active >> lane & 1)
            store_bytes(emulator, address + lane * step, value->u8 + lane * step, step);
}

static void write_active_lanes(struct emulator *emulator, const struct operation *operation, unsigned number,
                               const union lanes *value, unsigned size)
{
    static const union lanes zeros;
    uint64_t active = active_lanes(emulator, operation);
    if (!operation->write_mask || emulator->tainted) {
        write_vector_bytes(emulator, number, 0, value, size);
        return;
    }
    unsigned step = operation->element_size;
    for (unsigned lane = 0; lane < size / step; lane++)
        if (active >> lane & 1 || operation->zeroing)
            write_vector_bytes(emulator, number, lane * step, (active >> lane & 1 ? value : &zeros)->u8 + lane * step,
                               step);
}

void write_vector(struct emulator *emulator, const struct operation *operation, unsigned index,
                  const union lanes *value, unsigned size)
{
    const struct operand *operand = &operation->operands[index];
    if (operand->kind == OPERAND_MEMORY) {
        store_vector(emulator, operation, value, size);
        return;
    }
    write_active_lanes(emulator, operation, operand->number, value, size);
    if (operation->first_source) {
        clear_vector_from(emulator, operand->number, size);
    } else if (size < 16) {
        memset(emulator->cpu.vectors[operand->number].u8 + size, 0, 16 - size);
        emulator->cpu.unknown_vector_bytes[operand->number] &= ~(low_bits(16) & ~low_bits(size));
    }
}

void write_scalar(struct emulator *emulator, const struct operation *operation, uint64_t value, unsigned size)
{
    struct cpu_state *cpu = &emulator->cpu;
    unsigned to = operation->operands[0].number;
    if (!(active_lanes(emulator, operation) & 1))
        value = operation->zeroing ? 0 : read_vector_bytes(emulator, to, 0, size)->u64[0];
    if (operation->first_source) {
        unsigned from = operation->operands[1].number;
        memmove(&cpu->vectors[to], &cpu->vectors[from], 16);
        cpu->unknown_vector_bytes[to] = cpu->unknown_vector_bytes[from];
        clear_vector_from(emulator, to, 16);
    }
    write_vector_bytes(emulator, to, 0, &value, size);
}
