/* Vector and mask registers for handlers, by the rules of access.h. Vectors are known or unknown byte by byte. */
#pragma once

#include "collect/lookahead/access.h"

/* The lowest `count` bits, for a count from 0 to 64. */
static inline uint64_t low_bits(unsigned count)
{
    return ((uint64_t)(1 - count / 64) << count % 64) - 1;
}

static inline uint64_t read_mask(struct emulator *emulator, unsigned number)
{
    emulator->tainted |= emulator->cpu.unknown_masks >> number & 1;
    return emulator->cpu.masks[number];
}

static inline void write_mask(struct emulator *emulator, unsigned number, uint64_t value)
{
    struct cpu_state *cpu = &emulator->cpu;
    cpu->masks[number] = value;
    cpu->unknown_masks = (cpu->unknown_masks & ~(1u << number)) | (uint32_t)emulator->tainted << number;
}

/* The lanes that the write mask lets through: all, without one. */
static inline uint64_t active_lanes(struct emulator *emulator, const struct operation *operation)
{
    return operation->write_mask ? read_mask(emulator, operation->write_mask) : UINT64_MAX;
}

/* The whole register, of which the caller uses only the given bytes. */
static inline const union lanes *read_vector_bytes(struct emulator *emulator, unsigned number, unsigned offset,
                                                   unsigned size)
{
    emulator->tainted |= (emulator->cpu.unknown_vector_bytes[number] >> offset & low_bits(size)) != 0;
    return &emulator->cpu.vectors[number];
}

/* Changes these bytes and no others. */
static inline void write_vector_bytes(struct emulator *emulator, unsigned number, unsigned offset, const void *bytes,
                                      unsigned size)
{
    uint64_t *unknown = &emulator->cpu.unknown_vector_bytes[number], written = low_bits(size) << offset;
    memmove(emulator->cpu.vectors[number].u8 + offset, bytes, size);
    *unknown = emulator->tainted ? *unknown | written : *unknown & ~written;
}

static inline uint64_t lane_get(const union lanes *value, unsigned element_size, unsigned lane)
{
    return element_size == 1   ? value->u8[lane]
           : element_size == 2 ? value->u16[lane]
           : element_size == 4 ? value->u32[lane]
                               : value->u64[lane];
}

static inline void lane_set(union lanes *value, unsigned element_size, unsigned lane, uint64_t element)
{
    if (element_size == 1)
        value->u8[lane] = (uint8_t)element;
    else if (element_size == 2)
        value->u16[lane] = (uint16_t)element;
    else if (element_size == 4)
        value->u32[lane] = (uint32_t)element;
    else
        value->u64[lane] = element;
}

/*
 * A vector register or memory, of which the caller uses the first `size` bytes. Memory gives its own size, and zeros
 * after it; a broadcast is spread. Under a write mask, memory that cannot be read faults only in active lanes.
 */
union lanes read_vector(struct emulator *emulator, const struct operation *operation, unsigned index, unsigned size);
/*
 * `size` bytes to a vector register or memory, under the write mask. The rest of the xmm is zeroed, and with VEX and
 * EVEX the rest of the register too.
 */
void write_vector(struct emulator *emulator, const struct operation *operation, unsigned index,
                  const union lanes *value, unsigned size);
/* The result of a scalar instruction: the rest of the xmm comes from the first source, known or not. */
void write_scalar(struct emulator *emulator, const struct operation *operation, uint64_t value, unsigned size);
/* Zeros from this byte of the register to its end. */
void clear_vector_from(struct emulator *emulator, unsigned number, unsigned offset);

/* An unmasked write of 16 bytes or more to a register, of which `unknown` marks some. Fast for a constant size. */
HOT_INLINE void set_vector(struct emulator *emulator, const struct operation *operation, unsigned number,
                           const void *bytes, unsigned size, uint64_t unknown)
{
    struct cpu_state *cpu = &emulator->cpu;
    union lanes copy; /* the bytes may be the register's own */
    memcpy(&copy, bytes, size);
    memcpy(&cpu->vectors[number], &copy, size);
    unknown = (emulator->tainted ? UINT64_MAX : unknown) & low_bits(size);
    if (operation->first_source)
        memset(cpu->vectors[number].u8 + size, 0, VECTOR_BYTES - size);
    else
        unknown |= cpu->unknown_vector_bytes[number] & ~low_bits(size);
    cpu->unknown_vector_bytes[number] = unknown;
}

/* The usual case of a source: all of its `size` bytes are known and at hand. Otherwise NULL. */
HOT_INLINE const uint8_t *plain_source(struct emulator *emulator, const struct operation *operation, unsigned index,
                                       unsigned size)
{
    const struct operand *operand = &operation->operands[index];
    const struct cpu_state *cpu = &emulator->cpu;
    if (operand->kind == OPERAND_VECTOR)
        return cpu->unknown_vector_bytes[operand->number] & low_bits(size) ? NULL : cpu->vectors[operand->number].u8;
    if (operation->broadcast || address_is_unknown(emulator, &operation->memory))
        return NULL;
    uint64_t address = load_address(emulator, operation);
    const struct view_page *page = memory_view_plain_page(&emulator->memory, address, size);
    return page ? page->bytes + address % VIEW_PAGE_SIZE : NULL;
}

/* Fetches `size` bytes of both sources if they are plain and no write mask applies. */
HOT_INLINE bool read_plain_sources(struct emulator *emulator, const struct operation *operation, union lanes *a,
                                   union lanes *b, unsigned size)
{
    if (operation->vector_size != size || operation->write_mask)
        return false;
    const uint8_t *first = plain_source(emulator, operation, operation->first_source, size);
    const uint8_t *second = plain_source(emulator, operation, operation->first_source + 1u, size);
    if (!first || !second)
        return false;
    memcpy(a, first, size);
    memcpy(b, second, size);
    return true;
}

/*
 * For instructions that only move bytes about: an unknown byte spoils its own place in the result and no other. That
 * matters because scalar code leaves stale bytes in the upper lanes.
 */
struct tracked_vector {
    union lanes value;
    uint64_t unknown; /* a bit for each byte */
};

/* Like read_vector(), but also takes a general register. */
struct tracked_vector read_tracked(struct emulator *emulator, const struct operation *operation, unsigned index);
void write_tracked(struct emulator *emulator, const struct operation *operation, unsigned index,
                   const struct tracked_vector *tracked, unsigned size);

static inline void tracked_copy(struct tracked_vector *to, unsigned to_offset, const struct tracked_vector *from,
                                unsigned from_offset, unsigned size)
{
    memcpy(to->value.u8 + to_offset, from->value.u8 + from_offset, size);
    to->unknown &= ~(low_bits(size) << to_offset);
    to->unknown |= (from->unknown >> from_offset & low_bits(size)) << to_offset;
}

/* The top bit of each lane in the first `size` bytes. */
uint64_t lane_signs(const union lanes *value, unsigned element_size, unsigned size);

static inline bool has_same_sources(const struct operation *operation)
{
    const struct operand *first = &operation->operands[operation->first_source];
    return same_register(first, first + 1);
}

/* For a handler that has applied the write mask in its own way. */
static inline struct operation without_write_mask(const struct operation *operation)
{
    struct operation plain = *operation;
    plain.write_mask = 0;
    return plain;
}
