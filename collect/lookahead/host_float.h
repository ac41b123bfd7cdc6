/*
 * Floating-point arithmetic on one lane, by the host's own scalar instructions under the target's MXCSR. The target
 * runs on this same CPU, so NaNs, denormals, approximations and exception flags all come out as they will for it.
 */
#pragma once

#include "collect/lookahead/vector_access.h"

/* Lanes are bit patterns. A unary kernel takes `a`. `c` is the immediate, or the third operand of an FMA. */
typedef uint64_t float_kernel(uint64_t a, uint64_t b, uint64_t c);

#define BINARY_KERNEL(name, instruction)                                                                               \
    static uint64_t name(uint64_t a, uint64_t b, uint64_t c)                                                           \
    {                                                                                                                  \
        (void)c;                                                                                                       \
        __asm__ volatile("" instruction : "+x"(a) : "x"(b));                                                           \
        return a;                                                                                                      \
    }

/* `to` and `from` are "x" for a vector register or "r" for a general one. */
#define UNARY_KERNEL(name, instruction, to, from)                                                                      \
    static uint64_t name(uint64_t a, uint64_t b, uint64_t c)                                                           \
    {                                                                                                                  \
        (void)b, (void)c;                                                                                              \
        uint64_t result = 0;                                                                                           \
        __asm__ volatile("" instruction : "+" to(result) : from(a));                                                   \
        return result;                                                                                                 \
    }

#define FLOAT_ROW(name, handler, kind, size, how) {ZYDIS_MNEMONIC_##name, handler, kind, size, how}
#define FLOAT_SSE_ROWS(name, ...) FLOAT_ROW(name, __VA_ARGS__), FLOAT_ROW(V##name, __VA_ARGS__)

/* A row's `prepare`, so that no kernel runs on a CPU that lacks it. It also takes EVEX rounding from the decoder. */
bool float_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded);
/* The same, where the immediate gives the rounding as it does for roundsd. */
bool float_prepare_rounding(struct operation *operation, const ZydisDecodedInstruction *decoded);

HOT_INLINE uint32_t host_mxcsr(void)
{
    uint32_t value;
    __asm__ volatile("stmxcsr %0" : "=m"(value) : : "memory");
    return value;
}

/* Reading MXCSR is slow, so a run of usual instructions does it only here. Call this before using cpu.mxcsr. */
HOT_INLINE void float_settle(struct emulator *emulator)
{
    if (emulator->floats_on_host)
        emulator->cpu.mxcsr = host_mxcsr();
    emulator->floats_on_host = false;
}

/* The unusual cases of the two functions below. */
void float_load_controls(struct emulator *emulator, const struct operation *operation);
void float_restore_controls(struct emulator *emulator, const struct operation *operation, uint32_t host);

/* Whether the host's MXCSR can stay as it is: it is the target's, and no exception traps. */
HOT_INLINE bool float_is_usual(const struct emulator *emulator, const struct operation *operation, uint32_t host)
{
    return __builtin_expect(host == (emulator->cpu.mxcsr | MXCSR_MASKS) && host == emulator->cpu.mxcsr &&
                                !operation->rounding && !operation->silenced,
                            1);
}

/* Kernels run between these two, after all inputs have been read. Pass the result on to float_end(). */
HOT_INLINE uint32_t float_begin(struct emulator *emulator, const struct operation *operation)
{
    emulator->tainted |= emulator->cpu.unknown_controls;
    if (__builtin_expect(emulator->floats_on_host && !operation->rounding && !operation->silenced, 1))
        return 0;
    float_settle(emulator);
    uint32_t host = host_mxcsr();
    emulator->floats_on_host = float_is_usual(emulator, operation, host);
    if (!emulator->floats_on_host)
        float_load_controls(emulator, operation);
    return host;
}

HOT_INLINE void float_end(struct emulator *emulator, const struct operation *operation, uint32_t host)
{
    emulator->cpu.unknown_exceptions |= emulator->tainted;
    if (!emulator->floats_on_host)
        float_restore_controls(emulator, operation, host);
}

/* The low lane of a vector register, or memory. */
HOT_INLINE uint64_t read_scalar(struct emulator *emulator, const struct operation *operation, unsigned index,
                                unsigned size)
{
    const struct operand *operand = &operation->operands[index];
    if (operand->kind == OPERAND_VECTOR)
        return read_vector_bytes(emulator, operand->number, 0, size)->u64[0] & size_mask(size);
    return load_integer(emulator, load_address(emulator, operation), size);
}

/* write_scalar(), with its commonest case inline. */
HOT_INLINE void write_float(struct emulator *emulator, const struct operation *operation, uint64_t value, unsigned size)
{
    if (operation->first_source)
        write_scalar(emulator, operation, value, size);
    else if (size == 8)
        write_vector_bytes(emulator, operation->operands[0].number, 0, &value, 8);
    else
        write_vector_bytes(emulator, operation->operands[0].number, 0, &value, 4);
}

/* One lane, unless the write mask leaves it out: then it raises no exception either. */
HOT_INLINE uint64_t float_run(struct emulator *emulator, const struct operation *operation, float_kernel *kernel,
                              uint64_t a, uint64_t b, uint64_t c)
{
    bool active = active_lanes(emulator, operation) & 1;
    uint32_t host = float_begin(emulator, operation);
    uint64_t result = active ? kernel(a, b, c) : 0;
    float_end(emulator, operation, host);
    return result;
}

struct float_lanes {
    float_kernel *even, *odd;
    const union lanes *a, *b, *c; /* b may be NULL, and for a NULL c the kernels get the immediate */
    unsigned count, from_size, to_size;
};

/* The lanes that the write mask lets through. The others are zero. */
union lanes float_run_lanes(struct emulator *emulator, const struct operation *operation,
                            const struct float_lanes *lanes);
