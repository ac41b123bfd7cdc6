/* Fused multiply and add. */
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/instructions/families.h"

/* Each order of operands has its own kernel, since the order decides which NaN wins. */
#define FUSED_KERNEL(name)                                                                                             \
    static uint64_t name(uint64_t a, uint64_t b, uint64_t c)                                                           \
    {                                                                                                                  \
        __asm__ volatile(#name " %2, %1, %0" : "+x"(a) : "x"(b), "x"(c));                                              \
        return a;                                                                                                      \
    }
#define EACH_ORDER(DO, name)                                                                                           \
    DO(name##132ss) DO(name##132sd) DO(name##213ss) DO(name##213sd) DO(name##231ss) DO(name##231sd)
#define EACH_KERNEL(DO) EACH_ORDER(DO, vfmadd) EACH_ORDER(DO, vfmsub) EACH_ORDER(DO, vfnmadd) EACH_ORDER(DO, vfnmsub)
#define LISTED(name) name,

// clang-format off
EACH_KERNEL(FUSED_KERNEL)

static float_kernel *const kernels[] = {EACH_KERNEL(LISTED)};
// clang-format on

/* Where each group of kernels starts. A variant has the even lanes' kernel in its low byte, and the odd ones' above. */
enum {
    ADD = 0,
    SUBTRACT = 6,
    NEGATE_ADD = 12,
    NEGATE_SUBTRACT = 18
};

static void fused_scalar(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size, to = operation->operands[0].number;
    uint64_t a = read_scalar(emulator, operation, 0, size), b = read_scalar(emulator, operation, 1, size);
    uint64_t c = read_scalar(emulator, operation, 2, size);
    uint64_t result = float_run(emulator, operation, kernels[operation->variant & 0xff], a, b, c);
    if (!(active_lanes(emulator, operation) & 1))
        result = operation->zeroing ? 0 : a;
    /* Unlike in other scalar instructions, the rest of the xmm stays. */
    if (size == 8)
        write_vector_bytes(emulator, to, 0, &result, 8);
    else
        write_vector_bytes(emulator, to, 0, &result, 4);
    clear_vector_from(emulator, to, 16);
}

static void fused_packed(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size, bytes = operation->vector_size;
    union lanes a = read_vector(emulator, operation, 0, bytes), b = read_vector(emulator, operation, 1, bytes);
    union lanes c = read_vector(emulator, operation, 2, bytes);
    struct float_lanes lanes = {
        kernels[operation->variant & 0xff], kernels[operation->variant >> 8], &a, &b, &c, bytes / size, size, size};
    union lanes result = float_run_lanes(emulator, operation, &lanes);
    write_vector(emulator, operation, 0, &result, bytes);
}

#define SIZES(name, handler, variant)                                                                                  \
    FLOAT_ROW(name##S, handler, variant, 4, float_prepare),                                                            \
        FLOAT_ROW(name##D, handler, (variant) + 0x101, 8, float_prepare)
#define ORDERS(name, shape, handler, even, odd)                                                                        \
    SIZES(name##132##shape, handler, (odd) * 0x100 + (even)),                                                          \
        SIZES(name##213##shape, handler, (odd) * 0x100 + (even) + 0x202),                                              \
        SIZES(name##231##shape, handler, (odd) * 0x100 + (even) + 0x404)
#define ALL(name, kind) ORDERS(name, S, fused_scalar, kind, kind), ORDERS(name, P, fused_packed, kind, kind)

const struct instruction_row float_fused_rows[] = {
    ALL(VFMADD, ADD),
    ALL(VFMSUB, SUBTRACT),
    ALL(VFNMADD, NEGATE_ADD),
    ALL(VFNMSUB, NEGATE_SUBTRACT),
    ORDERS(VFMADDSUB, P, fused_packed, SUBTRACT, ADD),
    ORDERS(VFMSUBADD, P, fused_packed, ADD, SUBTRACT),
    {0},
};
