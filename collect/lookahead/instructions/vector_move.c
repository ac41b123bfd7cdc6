/* Vector loads, stores, copies and broadcasts. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/vector_access.h"

static void move(struct emulator *emulator, const struct operation *operation)
{
    struct tracked_vector source = read_tracked(emulator, operation, 1);
    write_tracked(emulator, operation, 0, &source, operation->vector_size);
}

HOT_INLINE void copy_whole(struct emulator *emulator, const struct operation *operation, unsigned size)
{
    unsigned from = operation->operands[1].number;
    set_vector(emulator, operation, operation->operands[0].number, &emulator->cpu.vectors[from], size,
               emulator->cpu.unknown_vector_bytes[from]);
}

HOT_INLINE void load_whole(struct emulator *emulator, const struct operation *operation, unsigned size)
{
    uint64_t address = load_address(emulator, operation);
    const struct view_page *page = memory_view_plain_page(&emulator->memory, address, size);
    if (page)
        set_vector(emulator, operation, operation->operands[0].number, page->bytes + address % VIEW_PAGE_SIZE, size, 0);
    else
        move(emulator, operation);
}

HOT_INLINE void store_whole(struct emulator *emulator, const struct operation *operation, unsigned size)
{
    unsigned from = operation->operands[1].number;
    uint64_t address = store_address(emulator, operation);
    struct view_page *page = memory_view_plain_page(&emulator->memory, address, size);
    if (page && !page->holds_code && !emulator->tainted && !(emulator->cpu.unknown_vector_bytes[from] & low_bits(size)))
        memcpy(page->bytes + address % VIEW_PAGE_SIZE, &emulator->cpu.vectors[from], size);
    else
        move(emulator, operation);
}

#define SIZED(kind, size)                                                                                              \
    static void kind##_##size(struct emulator *emulator, const struct operation *operation)                            \
    {                                                                                                                  \
        kind##_whole(emulator, operation, size);                                                                       \
    }
SIZED(copy, 16)
SIZED(copy, 32)
SIZED(copy, 64)
SIZED(load, 16)
SIZED(load, 32)
SIZED(load, 64)
SIZED(store, 16)
SIZED(store, 32)
SIZED(store, 64)

static bool choose_fast_move(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)decoded;
    static operation_handler *const handlers[][3] = {
        {copy_16, copy_32, copy_64}, {load_16, load_32, load_64}, {store_16, store_32, store_64}};
    unsigned kind = operation->operands[0].kind == OPERAND_MEMORY ? 2 : operation->operands[1].kind == OPERAND_MEMORY;
    if (!operation->write_mask)
        operation->run = handlers[kind][operation->vector_size / 32];
    return true;
}

HOT_INLINE uint64_t read_low_element(struct emulator *emulator, const struct operation *operation, unsigned index)
{
    const struct operand *source = &operation->operands[index];
    if (source->kind != OPERAND_VECTOR)
        return read_operand(emulator, operation, index);
    return read_vector_bytes(emulator, source->number, 0, operation->element_size)->u64[0] &
           size_mask(operation->element_size);
}

/* movd and movq, which zero the rest of a vector register. */
static void move_low(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value[2] = {read_low_element(emulator, operation, 1), 0};
    unsigned to = operation->operands[0].number;
    if (operation->operands[0].kind != OPERAND_VECTOR) {
        write_operand(emulator, operation, 0, value[0]);
        return;
    }
    uint64_t unknown = emulator->tainted ? low_bits(operation->element_size) : 0;
    emulator->tainted = false;
    set_vector(emulator, operation, to, value, 16, unknown);
}

static void move_low_masked(struct emulator *emulator, const struct operation *operation)
{
    struct tracked_vector source = read_tracked(emulator, operation, 1);
    write_tracked(emulator, operation, 0, &source, operation->element_size);
}

/* movss and movsd between registers. */
static void merge_low(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_low_element(emulator, operation, operation->first_source + 1u);
    write_scalar(emulator, operation, value, operation->element_size);
}

/* movsd from and to memory, with the size known to the compiler. */
static void load_double(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value[2] = {load_integer(emulator, load_address(emulator, operation), 8), 0};
    uint64_t unknown = emulator->tainted ? low_bits(8) : 0;
    emulator->tainted = false;
    set_vector(emulator, operation, operation->operands[0].number, value, 16, unknown);
}

static void store_double(struct emulator *emulator, const struct operation *operation)
{
    uint64_t value = read_vector_bytes(emulator, operation->operands[1].number, 0, 8)->u64[0];
    store_integer(emulator, store_address(emulator, operation), 8, value);
}

static bool choose_scalar_move(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)decoded;
    if (operation->operands[0].kind == OPERAND_MEMORY || operation->operands[1].kind == OPERAND_MEMORY)
        operation->run = operation->write_mask ? move_low_masked : move_low;
    if (operation->run == move_low && operation->element_size == 8)
        operation->run = operation->operands[0].kind == OPERAND_MEMORY ? store_double : load_double;
    return true;
}

/* The variant is the size of what is repeated. */
static void broadcast(struct emulator *emulator, const struct operation *operation)
{
    struct tracked_vector source = read_tracked(emulator, operation, 1), result = {0};
    unsigned size = operation->variant;
    if (size < 8) {
        source.value.u64[0] = (source.value.u64[0] & size_mask(size)) * (UINT64_MAX / size_mask(size));
        source.unknown = source.unknown & low_bits(size) ? UINT64_MAX : 0;
        size = 8;
    }
    for (unsigned offset = 0; offset < operation->vector_size; offset += 8)
        tracked_copy(&result, offset, &source, offset & (size - 1), 8);
    write_tracked(emulator, operation, 0, &result, operation->vector_size);
}

/* vmaskmov and vpmaskmov: lanes that the second operand's signs leave out are not touched, so they cannot fault. */
static void move_by_signs(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->vector_size, step = operation->element_size;
    bool is_store = operation->operands[0].kind == OPERAND_MEMORY;
    union lanes control = read_vector(emulator, operation, 1, size), value = {0};
    uint64_t active = lane_signs(&control, step, size), address = load_address(emulator, operation);
    if (is_store && !require_known(emulator, TRACE_UNKNOWN_STORE))
        return;
    if (is_store)
        value = read_vector(emulator, operation, 2, size);
    for (; active; active &= active - 1) {
        unsigned offset = (unsigned)__builtin_ctzll(active) * step;
        if (is_store)
            store_bytes(emulator, address + offset, value.u8 + offset, step);
        else
            load_bytes(emulator, address + offset, value.u8 + offset, step);
    }
    if (!is_store)
        write_vector(emulator, operation, 0, &value, size);
}

/* maskmovdqu: the bytes that the second operand's signs choose go to where rdi points. */
static void store_chosen_bytes(struct emulator *emulator, const struct operation *operation)
{
    union lanes control = read_vector(emulator, operation, 1, 16);
    uint64_t address = read_gpr(emulator, GPR_RDI, 8);
    if (!require_known(emulator, TRACE_UNKNOWN_STORE))
        return;
    union lanes value = read_vector(emulator, operation, 0, 16);
    for (unsigned i = 0; i < 16; i++)
        if (control.i8[i] < 0)
            store_bytes(emulator, address + i, &value.u8[i], 1);
}

/* Both leave the registers from 16 on alone. */
HOT_INLINE void zero_from(struct emulator *emulator, unsigned offset)
{
    for (unsigned number = 0; number < 16; number++) {
        memset(emulator->cpu.vectors[number].u8 + offset, 0, VECTOR_BYTES - offset);
        emulator->cpu.unknown_vector_bytes[number] &= low_bits(offset);
    }
}

static void zero_upper(struct emulator *emulator, const struct operation *operation)
{
    (void)operation;
    zero_from(emulator, 16);
}

static void zero_all(struct emulator *emulator, const struct operation *operation)
{
    (void)operation;
    zero_from(emulator, 0);
}

#define MOVE(size) move, .element_size = (size), .prepare = choose_fast_move
#define BROADCAST(name, repeated, size) ROW(name, broadcast, .variant = (repeated), .element_size = (size))

const struct instruction_row vector_move_rows[] = {
    SSE_ROWS(MOVAPS, MOVE(4)),
    SSE_ROWS(MOVAPD, MOVE(8)),
    SSE_ROWS(MOVUPS, MOVE(4)),
    SSE_ROWS(MOVUPD, MOVE(8)),
    SSE_ROWS(MOVDQA, MOVE(8)),
    SSE_ROWS(MOVDQU, MOVE(8)),
    SSE_ROWS(LDDQU, MOVE(8)),
    SSE_ROWS(MOVNTPS, MOVE(4)),
    SSE_ROWS(MOVNTPD, MOVE(8)),
    SSE_ROWS(MOVNTDQ, MOVE(8)),
    SSE_ROWS(MOVNTDQA, MOVE(8)),
    ROW(VMOVDQA32, MOVE(4)),
    ROW(VMOVDQA64, MOVE(8)),
    ROW(VMOVDQU8, MOVE(1)),
    ROW(VMOVDQU16, MOVE(2)),
    ROW(VMOVDQU32, MOVE(4)),
    ROW(VMOVDQU64, MOVE(8)),
    SSE_ROWS(MOVD, move_low, .element_size = 4),
    SSE_ROWS(MOVQ, move_low, .element_size = 8),
    SSE_ROWS(MOVSS, merge_low, .element_size = 4, .prepare = choose_scalar_move),
    SSE_ROWS(MOVSD, merge_low, .element_size = 8, .prepare = choose_scalar_move),
    BROADCAST(VPBROADCASTB, 1, 1),
    BROADCAST(VPBROADCASTW, 2, 2),
    BROADCAST(VPBROADCASTD, 4, 4),
    BROADCAST(VPBROADCASTQ, 8, 8),
    BROADCAST(VBROADCASTSS, 4, 4),
    BROADCAST(VBROADCASTSD, 8, 8),
    BROADCAST(VBROADCASTF128, 16, 8),
    BROADCAST(VBROADCASTI128, 16, 8),
    BROADCAST(VBROADCASTF32X2, 8, 4),
    BROADCAST(VBROADCASTI32X2, 8, 4),
    BROADCAST(VBROADCASTF32X4, 16, 4),
    BROADCAST(VBROADCASTI32X4, 16, 4),
    BROADCAST(VBROADCASTF32X8, 32, 4),
    BROADCAST(VBROADCASTI32X8, 32, 4),
    BROADCAST(VBROADCASTF64X2, 16, 8),
    BROADCAST(VBROADCASTI64X2, 16, 8),
    BROADCAST(VBROADCASTF64X4, 32, 8),
    BROADCAST(VBROADCASTI64X4, 32, 8),
    ROW(VMASKMOVPS, move_by_signs, .element_size = 4),
    ROW(VMASKMOVPD, move_by_signs, .element_size = 8),
    ROW(VPMASKMOVD, move_by_signs, .element_size = 4),
    ROW(VPMASKMOVQ, move_by_signs, .element_size = 8),
    SSE_ROWS(MASKMOVDQU, store_chosen_bytes, .prepare = has_plain_address),
    ROW(VZEROUPPER, zero_upper),
    ROW(VZEROALL, zero_all),
    {0},
};
