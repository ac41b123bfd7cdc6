/*
 * How handlers read and write registers, flags and memory. Unknown values need no thought in a handler: reading one
 * sets emulator->tainted, and every later write of that instruction is then unknown. So read all inputs first.
 * Integers are zero-extended, sizes are in bytes, and writes cut a value to its size.
 */
#pragma once

#include "collect/lookahead/emulator.h"

#include <string.h>

#ifdef __OPTIMIZE__
#define HOT_INLINE static inline __attribute__((always_inline))
#else
/* Without constant folding, every copy would stay whole: megabytes of code, and slow to compile. */
#define HOT_INLINE static inline
#endif

/* The bits of a word above a value of 1 to 8 bytes. */
HOT_INLINE unsigned spare_bits(unsigned size)
{
    return (64 - 8 * size) & 63;
}

HOT_INLINE uint64_t size_mask(unsigned size)
{
    return UINT64_MAX >> spare_bits(size);
}

HOT_INLINE int64_t sign_extend(uint64_t value, unsigned size)
{
    return (int64_t)(value << spare_bits(size)) >> spare_bits(size);
}

HOT_INLINE uint64_t read_gpr(struct emulator *emulator, unsigned number, unsigned size)
{
    emulator->tainted |= emulator->cpu.unknown_gprs >> number & 1;
    return emulator->cpu.gprs[number] & size_mask(size);
}

/* As on the CPU, 4 bytes clear the upper half, and 1 or 2 keep the rest. */
HOT_INLINE void write_gpr(struct emulator *emulator, unsigned number, unsigned size, uint64_t value)
{
    struct cpu_state *cpu = &emulator->cpu;
    value &= size_mask(size);
    if (size < 4)
        value |= cpu->gprs[number] & ~size_mask(size);
    cpu->gprs[number] = value;
    if (__builtin_expect((cpu->unknown_gprs & GPRS_GENERAL) || emulator->tainted, 0))
        cpu->unknown_gprs = (cpu->unknown_gprs & ~((uint32_t)(size >= 4) << number)) | (uint32_t)emulator->tainted
                                                                                           << number;
}

HOT_INLINE uint32_t read_flags(struct emulator *emulator, uint32_t which)
{
    emulator->tainted |= (emulator->cpu.unknown_flags & which) != 0;
    return emulator->cpu.flags & which;
}

/* Sets the flags in `which` from `values`. Those in `undefined` differ between CPUs, so they become unknown. */
HOT_INLINE void write_flags(struct emulator *emulator, uint32_t which, uint32_t values, uint32_t undefined)
{
    struct cpu_state *cpu = &emulator->cpu;
    cpu->flags = (cpu->flags & ~which) | (values & which);
    cpu->unknown_flags = (cpu->unknown_flags & ~which) | (emulator->tainted ? which : 0) | undefined;
}

/* The zero, sign and parity flags of a result. */
HOT_INLINE uint32_t result_flags(uint64_t result, unsigned size)
{
    uint64_t top = result << spare_bits(size);
    return (top ? 0 : FLAG_ZERO) | (top >> 63 ? FLAG_SIGN : 0) | (__builtin_parity((uint8_t)result) ? 0 : FLAG_PARITY);
}

HOT_INLINE uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition * flag;
}

/* The CPU gives the flags of a plain sum or difference in a tenth of the instructions that C needs. */
#define HOST_FLAGS_AS(type, mnemonic, a, b)                                                                            \
    __extension__({                                                                                                    \
        type result = (type)(a);                                                                                       \
        uint32_t low;                                                                                                  \
        bool overflow;                                                                                                 \
        __asm__(mnemonic " %3, %0; lahf" : "+r"(result), "=a"(low), "=@cco"(overflow) : "r"((type)(b)));               \
        (low >> 8 & 0xff) | flag_if(overflow, FLAG_OVERFLOW);                                                          \
    })
#define HOST_FLAGS(mnemonic, a, b, size)                                                                               \
    ((size) == 8   ? HOST_FLAGS_AS(uint64_t, mnemonic, a, b)                                                           \
     : (size) == 4 ? HOST_FLAGS_AS(uint32_t, mnemonic, a, b)                                                           \
     : (size) == 2 ? HOST_FLAGS_AS(uint16_t, mnemonic, a, b)                                                           \
                   : HOST_FLAGS_AS(uint8_t, mnemonic, a, b))

HOT_INLINE uint32_t flags_of_add(uint64_t a, uint64_t b, unsigned size)
{
    return HOST_FLAGS("add", a, b, size);
}

HOT_INLINE uint32_t flags_of_subtract(uint64_t a, uint64_t b, unsigned size)
{
    return HOST_FLAGS("sub", a, b, size);
}

/* code is the low four bits of a jcc, setcc or cmovcc opcode. */
HOT_INLINE uint32_t condition_flags(unsigned code)
{
    static const uint32_t tested[] = {FLAG_OVERFLOW,
                                      FLAG_CARRY,
                                      FLAG_ZERO,
                                      FLAG_CARRY | FLAG_ZERO,
                                      FLAG_SIGN,
                                      FLAG_PARITY,
                                      FLAG_SIGN | FLAG_OVERFLOW,
                                      FLAG_SIGN | FLAG_OVERFLOW | FLAG_ZERO};
    return tested[code >> 1];
}

HOT_INLINE bool condition_holds(uint32_t flags, unsigned code)
{
    /* For the signed comparisons, overflow turns the sign round. */
    uint32_t turned = (code >= 12) * (flags & FLAG_OVERFLOW);
    return (((flags ^ turned ^ turned >> 4) & condition_flags(code)) != 0) ^ (code & 1);
}

HOT_INLINE bool read_condition(struct emulator *emulator, unsigned code)
{
    return condition_holds(read_flags(emulator, condition_flags(code)), code);
}

/* Ends the trace if the memory view refused an access. */
void end_unless_done(struct emulator *emulator, enum view_result result);
void load_bytes(struct emulator *emulator, uint64_t address, void *bytes, size_t size);
/* The address must be known: see store_address() and require_known(). */
void store_bytes(struct emulator *emulator, uint64_t address, const void *bytes, size_t size);

uint64_t load_integer_slowly(struct emulator *emulator, uint64_t address, unsigned size);

HOT_INLINE uint64_t load_integer(struct emulator *emulator, uint64_t address, unsigned size)
{
    uint64_t value = 0;
    const struct view_page *page = memory_view_plain_page(&emulator->memory, address, sizeof value);
    if (__builtin_expect(page != NULL, 1)) {
        /* A load wider than the store before it would have to wait for that store to retire. */
        if (__builtin_constant_p(size)) {
            memcpy(&value, page->bytes + address % VIEW_PAGE_SIZE, size);
            return value;
        }
        memcpy(&value, page->bytes + address % VIEW_PAGE_SIZE, sizeof value);
        return value & size_mask(size);
    }
    return load_integer_slowly(emulator, address, size);
}

HOT_INLINE void store_integer(struct emulator *emulator, uint64_t address, unsigned size, uint64_t value)
{
    struct view_page *page = memory_view_plain_page(&emulator->memory, address, sizeof value);
    if (__builtin_expect(!page || page->holds_code || emulator->tainted, 0)) {
        store_bytes(emulator, address, &(uint64_t){value}, size);
        return;
    }
    if (__builtin_constant_p(size)) {
        memcpy(page->bytes + address % VIEW_PAGE_SIZE, &value, size);
        return;
    }
    uint64_t word;
    memcpy(&word, page->bytes + address % VIEW_PAGE_SIZE, sizeof word);
    word = (word & ~size_mask(size)) | (value & size_mask(size));
    memcpy(page->bytes + address % VIEW_PAGE_SIZE, &word, sizeof word);
}

/* Ends the trace if the instruction has read anything unknown so far. */
HOT_INLINE bool require_known(struct emulator *emulator, enum trace_end otherwise)
{
    if (__builtin_expect(emulator->tainted, 0))
        emulator_end(emulator, otherwise);
    return !emulator->tainted;
}

HOT_INLINE bool address_is_unknown(const struct emulator *emulator, const struct memory_operand *memory)
{
    uint32_t unknown = emulator->cpu.unknown_gprs;
    return __builtin_expect((unknown & GPRS_GENERAL) || memory->segment != GPR_ZERO, 0) &&
           ((unknown >> memory->base | unknown >> memory->index | unknown >> memory->segment) & 1);
}

HOT_INLINE uint64_t load_address(struct emulator *emulator, const struct operation *operation)
{
    const struct memory_operand *memory = &operation->memory;
    const struct cpu_state *cpu = &emulator->cpu;
    emulator->tainted |= address_is_unknown(emulator, memory);
    uint64_t address = cpu->gprs[memory->base] + cpu->gprs[memory->index] * memory->scale +
                       (uint64_t)memory->displacement + (memory->from_rip ? cpu->rip : 0);
    return (memory->is_32_bit ? (uint32_t)address : address) + cpu->gprs[memory->segment];
}

/* A store to an unknown address could change anything, so it ends the trace. */
HOT_INLINE uint64_t store_address(struct emulator *emulator, const struct operation *operation)
{
    if (address_is_unknown(emulator, &operation->memory))
        emulator_end(emulator, TRACE_UNKNOWN_STORE);
    return load_address(emulator, operation);
}

/* High bytes, masks and the low lane of vectors: the kinds that are too rare to inline. */
uint64_t read_rare_operand(struct emulator *emulator, const struct operand *operand);
void write_rare_operand(struct emulator *emulator, const struct operand *operand, uint64_t value);

/* An operand of at most 8 bytes. An immediate keeps its extension to 64 bits. */
HOT_INLINE uint64_t read_operand(struct emulator *emulator, const struct operation *operation, unsigned index)
{
    const struct operand *operand = &operation->operands[index];
    if (operand->kind == OPERAND_GPR)
        return read_gpr(emulator, operand->number, operand->size);
    if (operand->kind == OPERAND_IMMEDIATE)
        return operation->immediate;
    if (operand->kind == OPERAND_MEMORY)
        return load_integer(emulator, load_address(emulator, operation), operand->size);
    return read_rare_operand(emulator, operand);
}

/* To a general register, memory or a mask register, which takes all 64 bits of the value. */
HOT_INLINE void write_operand(struct emulator *emulator, const struct operation *operation, unsigned index,
                              uint64_t value)
{
    const struct operand *operand = &operation->operands[index];
    if (operand->kind == OPERAND_GPR)
        write_gpr(emulator, operand->number, operand->width, value);
    else if (operand->kind == OPERAND_MEMORY)
        store_integer(emulator, store_address(emulator, operation), operand->size, value);
    else
        write_rare_operand(emulator, operand, value);
}

/* Whether two operands name one register, as in the `xor eax, eax` that makes even an unknown one known. */
HOT_INLINE bool same_register(const struct operand *a, const struct operand *b)
{
    return a->kind == b->kind && a->kind != OPERAND_MEMORY && a->kind != OPERAND_IMMEDIATE && a->number == b->number;
}
