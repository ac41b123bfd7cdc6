#include "collect/lookahead/shapes.h"

#include <string.h>

enum {
    MOST_HEAD_BYTES = 7,
    /* A head, a displacement and a whole word read at the immediate. */
    BYTES_LOOKED_AT = 24,
    OWN_BYTES_TO_LEARN = 64 << 10,
};

static bool is_in(const uint64_t set[4], uint8_t byte)
{
    return set[byte / 64] >> byte % 64 & 1;
}

/* The bytes of prefixes, opcode, ModRM and SIB. It may be wrong for a rare instruction: learn() checks it. */
static size_t guess_head_size(const uint8_t *bytes)
{
    static const uint64_t prefixes[] = {0x4040404000000000, 0xf00000ffff, 0, 0xd000000000000};
    static const uint64_t with_modrm[] = {0x0f0f0f0f0f0f0f0f, 0xa0800000000, 0xffff, 0xc0c00000ff0f00c3};
    static const uint64_t with_modrm_after_0f[] = {0xffffffff200f, 0xff7fffffffffffff, 0xfffff838ffff0000,
                                                   0xffffffffffff00ff};
    size_t size = 0;
    while (size < MOST_HEAD_BYTES && is_in(prefixes, bytes[size]))
        size++;
    uint8_t opcode = bytes[size++];
    bool has_modrm = is_in(with_modrm, opcode);
    if (opcode == 0x0f) {
        opcode = bytes[size++];
        has_modrm = opcode == 0x38 || opcode == 0x3a;
        size += has_modrm;
        has_modrm |= is_in(with_modrm_after_0f, opcode);
    } else if (opcode == 0xc5 || opcode == 0xc4 || opcode == 0x62) {
        size += opcode == 0xc5 ? 2 : opcode == 0xc4 ? 3 : 4;
        has_modrm = opcode != 0xc5 || bytes[size - 1] != 0x77;
    }
    bool has_sib = has_modrm & (bytes[size] < 0xc0) & (bytes[size] % 8 == 4);
    return size + has_modrm + has_sib;
}

/* Elsewhere an immediate can choose the handler, as the predicate of a vector comparison does. */
static bool takes_any_immediate(const ZydisDecodedInstruction *decoded)
{
    return (decoded->meta.isa_ext == ZYDIS_ISA_EXT_BASE || decoded->meta.isa_ext == ZYDIS_ISA_EXT_LONGMODE) &&
           !decoded->raw.imm[1].size;
}

static void learn(struct shape *shape, const uint8_t *bytes, size_t head_size)
{
    uint8_t blank[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
    memcpy(blank, bytes, head_size);
    ZydisDecodedInstruction decoded;
    struct operation operation;
    if (!operation_decode_fully(&operation, &decoded, blank, sizeof blank))
        return;
    shape->displacement_size = decoded.raw.disp.size / 8;
    shape->immediate_size = decoded.raw.imm[0].size / 8;
    shape->is_signed = decoded.raw.imm[0].is_signed;
    bool is_scaled = operation.is_evex && shape->displacement_size == 1;
    if (head_size + shape->displacement_size + shape->immediate_size == decoded.length && !is_scaled &&
        (decoded.length == head_size || operation_is_handled(&operation)) &&
        (!shape->immediate_size || takes_any_immediate(&decoded)))
        shape->operation = operation;
}

static const struct shape *find_shape(struct shapes *shapes, const uint8_t *bytes, size_t head_size)
{
    uint64_t head, end = UINT64_C(1) << 8 * head_size;
    memcpy(&head, bytes, sizeof head);
    head = (head & (end - 1)) | end;
    size_t slot = head * 0x9e3779b97f4a7c15 >> (64 - SHAPE_SLOT_BITS);
    for (; shapes->slots[slot]; slot = (slot + 1) % COUNT_OF(shapes->slots))
        if (shapes->items[shapes->slots[slot] - 1].head == head)
            return &shapes->items[shapes->slots[slot] - 1];
    if (shapes->count == MOST_SHAPES) {
        memset(shapes, 0, offsetof(struct shapes, items));
        return NULL;
    }
    struct shape *shape = &shapes->items[shapes->count++];
    shapes->slots[slot] = (uint16_t)shapes->count;
    *shape = (struct shape){.head = head};
    learn(shape, bytes, head_size);
    return shape;
}

/* Of 0 to 8 bytes. */
static uint64_t read_number(const uint8_t *bytes, unsigned size, bool is_signed)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    unsigned spare = (64 - 8 * size) & 63;
    word = word << spare & -(uint64_t)(size != 0);
    return is_signed ? (uint64_t)((int64_t)word >> spare) : word >> spare;
}

bool shapes_decode(struct shapes *shapes, struct operation *operation, const uint8_t *bytes, size_t size)
{
    size_t head_size = size >= BYTES_LOOKED_AT ? guess_head_size(bytes) : SIZE_MAX;
    const struct shape *shape = head_size <= MOST_HEAD_BYTES ? find_shape(shapes, bytes, head_size) : NULL;
    if (!shape || !shape->operation.length)
        return operation_decode(operation, bytes, size);
    *operation = shape->operation;
    const uint8_t *tail = bytes + head_size;
    operation->immediate |= read_number(tail + shape->displacement_size, shape->immediate_size, shape->is_signed);
    if (shape->displacement_size)
        operation->memory.displacement = (int64_t)read_number(tail, shape->displacement_size, true);
    return true;
}

void shapes_learn_common(struct shapes *shapes)
{
    extern const uint8_t etext[];
    const uint8_t *end = (const uint8_t *)((uintptr_t)etext - BYTES_LOOKED_AT);
    struct operation operation;
    for (const uint8_t *code = end - OWN_BYTES_TO_LEARN; code < end;)
        code += shapes_decode(shapes, &operation, code, BYTES_LOOKED_AT) ? operation.length : 1;
}
