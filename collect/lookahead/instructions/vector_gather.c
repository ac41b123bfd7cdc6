/* Lanes that go to or come from scattered places: gather, scatter, compress and expand. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/vector_access.h"

/* For gathers and scatters, the variant is the size of an index. */
static unsigned lane_count(const struct operation *operation)
{
    return operation->vector_size / (unsigned)MAX_OF(operation->variant, operation->element_size);
}

static uint64_t lane_address(struct emulator *emulator, const struct operation *operation, unsigned lane)
{
    unsigned size = operation->variant;
    const union lanes *indexes = read_vector_bytes(emulator, operation->memory.vector_index.number, lane * size, size);
    uint64_t index = (uint64_t)sign_extend(lane_get(indexes, size, lane), size);
    return load_address(emulator, operation) + index * operation->memory.scale;
}

static void gather(struct emulator *emulator, const struct operation *operation)
{
    unsigned step = operation->element_size, count = lane_count(operation), size = count * step;
    unsigned control = operation->operands[2].number;
    uint64_t active = operation->is_evex ? active_lanes(emulator, operation)
                                         : lane_signs(read_vector_bytes(emulator, control, 0, size), step, size);
    struct tracked_vector result = read_tracked(emulator, operation, 0);
    for (unsigned lane = 0; lane < count; lane++) {
        if (!(active >> lane & 1))
            continue;
        lane_set(&result.value, step, lane, load_integer(emulator, lane_address(emulator, operation, lane), step));
        result.unknown &= ~(low_bits(step) << lane * step);
    }
    struct operation plain = without_write_mask(operation);
    write_tracked(emulator, &plain, 0, &result, size);
    emulator->tainted = false;
    if (operation->is_evex)
        write_mask(emulator, operation->write_mask, 0);
    else
        clear_vector_from(emulator, control, 0);
}

static void scatter(struct emulator *emulator, const struct operation *operation)
{
    unsigned step = operation->element_size;
    uint64_t active = active_lanes(emulator, operation);
    if (!require_known(emulator, TRACE_UNKNOWN_STORE))
        return;
    for (unsigned lane = 0; lane < lane_count(operation); lane++) {
        if (!(active >> lane & 1))
            continue;
        uint64_t address = lane_address(emulator, operation, lane);
        if (!require_known(emulator, TRACE_UNKNOWN_STORE))
            return;
        const union lanes *source = read_vector_bytes(emulator, operation->operands[1].number, lane * step, step);
        store_bytes(emulator, address, source->u8 + lane * step, step);
        emulator->tainted = false;
    }
    write_mask(emulator, operation->write_mask, 0);
}

/* A 32-bit address would have to wrap after the index is added. */
static bool has_full_address(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)decoded;
    return !operation->memory.is_32_bit;
}

static uint64_t chosen_lanes(struct emulator *emulator, const struct operation *operation)
{
    return active_lanes(emulator, operation) & low_bits(operation->vector_size / operation->element_size);
}

static void compress(struct emulator *emulator, const struct operation *operation)
{
    bool is_store = operation->operands[0].kind == OPERAND_MEMORY;
    uint64_t chosen = chosen_lanes(emulator, operation);
    if (is_store && !require_known(emulator, TRACE_UNKNOWN_STORE))
        return;
    struct tracked_vector source = read_tracked(emulator, operation, 1), result = {0};
    if (!is_store && !operation->zeroing)
        result = read_tracked(emulator, operation, 0);
    unsigned step = operation->element_size, size = 0;
    for (; chosen; chosen &= chosen - 1, size += step)
        tracked_copy(&result, size, &source, (unsigned)__builtin_ctzll(chosen) * step, step);
    struct operation plain = without_write_mask(operation);
    write_tracked(emulator, &plain, 0, &result, is_store ? size : operation->vector_size);
}

static void expand(struct emulator *emulator, const struct operation *operation)
{
    uint64_t chosen = chosen_lanes(emulator, operation);
    unsigned step = operation->element_size, size = (unsigned)__builtin_popcountll(chosen) * step;
    struct tracked_vector source = {0}, result = {0};
    if (operation->operands[1].kind == OPERAND_MEMORY)
        load_bytes(emulator, load_address(emulator, operation), &source.value, size);
    else
        source = read_tracked(emulator, operation, 1);
    for (unsigned offset = 0; chosen; chosen &= chosen - 1, offset += step)
        tracked_copy(&result, (unsigned)__builtin_ctzll(chosen) * step, &source, offset, step);
    write_tracked(emulator, operation, 0, &result, operation->vector_size);
}

#define INDEXED(handler, index, size) handler, .variant = (index), .element_size = (size), .prepare = has_full_address
#define INDEXED_ROWS(name, handler)                                                                                    \
    ROW(VP##name##DD, INDEXED(handler, 4, 4)), ROW(VP##name##DQ, INDEXED(handler, 4, 8)),                              \
        ROW(VP##name##QD, INDEXED(handler, 8, 4)), ROW(VP##name##QQ, INDEXED(handler, 8, 8)),                          \
        ROW(V##name##DPS, INDEXED(handler, 4, 4)), ROW(V##name##DPD, INDEXED(handler, 4, 8)),                          \
        ROW(V##name##QPS, INDEXED(handler, 8, 4)), ROW(V##name##QPD, INDEXED(handler, 8, 8))
#define PACKING_ROWS(name, handler)                                                                                    \
    ROW(VP##name##B, handler, .element_size = 1), ROW(VP##name##W, handler, .element_size = 2),                        \
        ROW(VP##name##D, handler, .element_size = 4), ROW(VP##name##Q, handler, .element_size = 8),                    \
        ROW(V##name##PS, handler, .element_size = 4), ROW(V##name##PD, handler, .element_size = 8)

const struct instruction_row vector_gather_rows[] = {
    INDEXED_ROWS(GATHER, gather),
    INDEXED_ROWS(SCATTER, scatter),
    PACKING_ROWS(COMPRESS, compress),
    PACKING_ROWS(EXPAND, expand),
    {0},
};
