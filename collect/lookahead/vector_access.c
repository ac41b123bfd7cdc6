#include "collect/lookahead/vector_access.h"

static bool is_readable(struct emulator *emulator, uint64_t address, unsigned size)
{
    return memory_view_page(&emulator->memory, address) && memory_view_page(&emulator->memory, address + size - 1);
}

/* The usual sizes as constants, which spares a call. */
HOT_INLINE void copy_vector(void *to, const void *from, unsigned size)
{
    if (size == 16)
        memcpy(to, from, 16);
    else if (size == 32)
        memcpy(to, from, 32);
    else
        memcpy(to, from, size);
}

static void load_vector(struct emulator *emulator, const struct operation *operation, unsigned size, union lanes *value)
{
    uint64_t address = load_address(emulator, operation), active = active_lanes(emulator, operation);
    const struct view_page *page = memory_view_plain_page(&emulator->memory, address, size);
    if (page) {
        copy_vector(value, page->bytes + address % VIEW_PAGE_SIZE, size);
        return;
    }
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
    if (!operation->write_mask && (size == 16 || size == 32)) {
        if (size == 16)
            set_vector(emulator, operation, operand->number, value, 16, 0);
        else
            set_vector(emulator, operation, operand->number, value, 32, 0);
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

struct tracked_vector read_tracked(struct emulator *emulator, const struct operation *operation, unsigned index)
{
    const struct operand *operand = &operation->operands[index];
    const struct cpu_state *cpu = &emulator->cpu;
    if (operand->kind == OPERAND_VECTOR)
        return (struct tracked_vector){cpu->vectors[operand->number], cpu->unknown_vector_bytes[operand->number]};
    if (operand->kind != OPERAND_MEMORY)
        return (struct tracked_vector){.value.u64 = {read_operand(emulator, operation, index)}};
    uint64_t address = load_address(emulator, operation);
    active_lanes(emulator, operation); /* an unknown mask spoils every byte */
    bool was_tainted = emulator->tainted;
    struct tracked_vector loaded = {read_vector(emulator, operation, index, operand->size), 0};
    if (!emulator->tainted || was_tainted || emulator->end || operation->broadcast)
        return loaded;
    emulator->tainted = false;
    for (unsigned i = 0; i < operand->size; i++)
        if (memory_view_load(&emulator->memory, address + i, &loaded.value.u8[i], 1) != VIEW_KNOWN)
            loaded.unknown |= (uint64_t)1 << i;
    return loaded;
}

void write_tracked(struct emulator *emulator, const struct operation *operation, unsigned index,
                   const struct tracked_vector *tracked, unsigned size)
{
    write_vector(emulator, operation, index, &tracked->value, size);
    if (!(tracked->unknown & low_bits(size)) || emulator->tainted || emulator->end)
        return;
    const struct operand *operand = &operation->operands[index];
    uint64_t active = active_lanes(emulator, operation);
    for (uint64_t left = tracked->unknown & low_bits(size); left; left &= left - 1) {
        unsigned byte = (unsigned)__builtin_ctzll(left);
        if (operation->write_mask && !(active >> byte / operation->element_size & 1))
            continue;
        if (operand->kind == OPERAND_MEMORY)
            store_bytes(emulator, load_address(emulator, operation) + byte, NULL, 1);
        else
            emulator->cpu.unknown_vector_bytes[operand->number] |= (uint64_t)1 << byte;
    }
}

uint64_t lane_signs(const union lanes *value, unsigned element_size, unsigned size)
{
    uint64_t signs = 0;
    if (element_size == 1) {
        /* The product gathers the eight top bits in its top byte. */
        for (unsigned i = 0; i < size / 8; i++)
            signs |= (value->u64[i] & 0x8080808080808080) * 0x0002040810204081 >> 56 << 8 * i;
        return signs;
    }
    for (unsigned lane = 0, top = element_size - 1; top < size; lane++, top += element_size)
        signs |= (uint64_t)(value->u8[top] >> 7) << lane;
    return signs;
}
