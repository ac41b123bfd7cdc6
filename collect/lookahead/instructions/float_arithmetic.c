/* Floating-point arithmetic with one or two inputs, and rounding. */
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/instructions/families.h"

#define BINARY_KERNELS(name, instruction, operands)                                                                    \
    BINARY_KERNEL(name##_single, instruction "ss " operands) BINARY_KERNEL(name##_double, instruction "sd " operands)
#define UNARY_KERNELS(name, instruction, operands)                                                                     \
    UNARY_KERNEL(name##_single, instruction "ss " operands, "x", "x")                                                  \
    UNARY_KERNEL(name##_double, instruction "sd " operands, "x", "x")

/* The scale is part of the instruction, so each needs its own. The 4 takes the rounding from MXCSR. */
#define SCALE_CASE(instruction, scale)                                                                                 \
    case scale:                                                                                                        \
        __asm__ volatile(instruction " $16 * " #scale " + 4, %0, %0, %0" : "+x"(a));                                   \
        break;
#define SCALE_CASES(instruction, w, x, y, z)                                                                           \
    SCALE_CASE(instruction, w) SCALE_CASE(instruction, x) SCALE_CASE(instruction, y) SCALE_CASE(instruction, z)
#define ROUND_TO_SCALE_KERNEL(name, instruction)                                                                       \
    static uint64_t name(uint64_t a, uint64_t b, uint64_t c)                                                           \
    {                                                                                                                  \
        (void)b;                                                                                                       \
        switch (c >> 4 & 15) {                                                                                         \
            SCALE_CASES(instruction, 0, 1, 2, 3)                                                                       \
            SCALE_CASES(instruction, 4, 5, 6, 7)                                                                       \
            SCALE_CASES(instruction, 8, 9, 10, 11)                                                                     \
            SCALE_CASES(instruction, 12, 13, 14, 15)                                                                   \
        default:                                                                                                       \
            break;                                                                                                     \
        }                                                                                                              \
        return a;                                                                                                      \
    }

// clang-format off
BINARY_KERNELS(add, "add", "%1, %0")
BINARY_KERNELS(subtract, "sub", "%1, %0")
BINARY_KERNELS(multiply, "mul", "%1, %0")
BINARY_KERNELS(divide, "div", "%1, %0")
BINARY_KERNELS(minimum, "min", "%1, %0")
BINARY_KERNELS(maximum, "max", "%1, %0")
BINARY_KERNELS(scale, "vscalef", "%1, %0, %0")
UNARY_KERNELS(root, "sqrt", "%1, %0")
UNARY_KERNELS(round, "round", "$4, %1, %0")
UNARY_KERNELS(exponent, "vgetexp", "%1, %0, %0")
UNARY_KERNELS(reciprocal_14, "vrcp14", "%1, %0, %0")
UNARY_KERNELS(reciprocal_root_14, "vrsqrt14", "%1, %0, %0")
UNARY_KERNEL(reciprocal_single, "rcpss %1, %0", "x", "x")
UNARY_KERNEL(reciprocal_root_single, "rsqrtss %1, %0", "x", "x")
ROUND_TO_SCALE_KERNEL(round_to_scale_single, "vrndscaless")
ROUND_TO_SCALE_KERNEL(round_to_scale_double, "vrndscalesd")

enum arithmetic {
    ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, SCALE, ROOT, ROUND, ROUND_TO_SCALE, EXPONENT,
    RECIPROCAL, RECIPROCAL_ROOT, RECIPROCAL_14, RECIPROCAL_ROOT_14,
};
// clang-format on

static float_kernel *const kernels[][2] = {
    [ADD] = {add_single, add_double},
    [SUBTRACT] = {subtract_single, subtract_double},
    [MULTIPLY] = {multiply_single, multiply_double},
    [DIVIDE] = {divide_single, divide_double},
    [MINIMUM] = {minimum_single, minimum_double},
    [MAXIMUM] = {maximum_single, maximum_double},
    [SCALE] = {scale_single, scale_double},
    [ROOT] = {root_single, root_double},
    [ROUND] = {round_single, round_double},
    [ROUND_TO_SCALE] = {round_to_scale_single, round_to_scale_double},
    [EXPONENT] = {exponent_single, exponent_double},
    [RECIPROCAL] = {reciprocal_single},
    [RECIPROCAL_ROOT] = {reciprocal_root_single},
    [RECIPROCAL_14] = {reciprocal_14_single, reciprocal_14_double},
    [RECIPROCAL_ROOT_14] = {reciprocal_root_14_single, reciprocal_root_14_double},
};

static float_kernel *kernel_for(const struct operation *operation, unsigned arithmetic)
{
    return kernels[arithmetic][operation->element_size / 8];
}

static void binary_scalar(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size;
    uint64_t a = read_scalar(emulator, operation, operation->first_source, size);
    uint64_t b = read_scalar(emulator, operation, operation->first_source + 1u, size);
    uint64_t result = float_run(emulator, operation, kernel_for(operation, operation->variant), a, b, 0);
    write_float(emulator, operation, result, size);
}

static void unary_scalar(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size;
    uint64_t a = read_scalar(emulator, operation, operation->first_source + 1u, size);
    float_kernel *kernel = kernel_for(operation, operation->variant);
    write_float(emulator, operation, float_run(emulator, operation, kernel, a, 0, operation->immediate), size);
}

static void finish_packed(struct emulator *emulator, const struct operation *operation, unsigned even, unsigned odd,
                          const union lanes *a, const union lanes *b)
{
    unsigned size = operation->element_size;
    struct float_lanes lanes = {
        kernel_for(operation, even), kernel_for(operation, odd), a, b, NULL, operation->vector_size / size, size, size};
    union lanes result = float_run_lanes(emulator, operation, &lanes);
    write_vector(emulator, operation, 0, &result, operation->vector_size);
}

static void binary_packed(struct emulator *emulator, const struct operation *operation)
{
    union lanes a = read_vector(emulator, operation, operation->first_source, operation->vector_size);
    union lanes b = read_vector(emulator, operation, operation->first_source + 1u, operation->vector_size);
    finish_packed(emulator, operation, operation->variant, operation->variant, &a, &b);
}

static void unary_packed(struct emulator *emulator, const struct operation *operation)
{
    union lanes a = read_vector(emulator, operation, 1, operation->vector_size);
    finish_packed(emulator, operation, operation->variant, operation->variant, &a, NULL);
}

static void subtract_and_add(struct emulator *emulator, const struct operation *operation)
{
    union lanes a = read_vector(emulator, operation, operation->first_source, operation->vector_size);
    union lanes b = read_vector(emulator, operation, operation->first_source + 1u, operation->vector_size);
    finish_packed(emulator, operation, SUBTRACT, ADD, &a, &b);
}

/* In each 16 bytes, the first source's pairs give the lower half and the second's the upper. */
static void horizontal(struct emulator *emulator, const struct operation *operation)
{
    union lanes sources[] = {read_vector(emulator, operation, operation->first_source, operation->vector_size),
                             read_vector(emulator, operation, operation->first_source + 1u, operation->vector_size)};
    union lanes left = {0}, right = {0};
    unsigned size = operation->element_size, group = 16 / size, half = group / 2;
    for (unsigned i = 0; i < operation->vector_size / size; i++) {
        const union lanes *source = &sources[i % group / half];
        unsigned pair = i / group * group + i % half * 2;
        lane_set(&left, size, i, lane_get(source, size, pair));
        lane_set(&right, size, i, lane_get(source, size, pair + 1));
    }
    finish_packed(emulator, operation, operation->variant, operation->variant, &left, &right);
}

/* The commonest arithmetic, with its kernel inline: SSE forms whose inputs are known, under the usual controls. */
HOT_INLINE void run_plainly(struct emulator *emulator, const struct operation *operation, float_kernel *kernel,
                            unsigned size, unsigned count)
{
    const uint8_t *b = plain_source(emulator, operation, 1, size * count);
    if (!b || !plain_source(emulator, operation, 0, size * count) || !emulator->floats_on_host ||
        emulator->cpu.unknown_controls) {
        (count == 1 ? binary_scalar : binary_packed)(emulator, operation);
        return;
    }
    union lanes *a = &emulator->cpu.vectors[operation->operands[0].number], second;
    memcpy(&second, b, size * count);
    for (unsigned lane = 0; lane < count; lane++)
        lane_set(a, size, lane, kernel(lane_get(a, size, lane), lane_get(&second, size, lane), 0));
}

#define PLAIN_HANDLER(name, kernel, size, count)                                                                       \
    static void name(struct emulator *emulator, const struct operation *operation)                                     \
    {                                                                                                                  \
        run_plainly(emulator, operation, kernel, size, count);                                                         \
    }
#define PLAIN_HANDLERS(name)                                                                                           \
    PLAIN_HANDLER(name##_ss, name##_single, 4, 1)                                                                      \
    PLAIN_HANDLER(name##_sd, name##_double, 8, 1)                                                                      \
    PLAIN_HANDLER(name##_ps, name##_single, 4, 4) PLAIN_HANDLER(name##_pd, name##_double, 8, 2)

PLAIN_HANDLERS(add)
PLAIN_HANDLERS(subtract)
PLAIN_HANDLERS(multiply)

static bool prepare_common(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    static operation_handler *const handlers[][2][2] = {
        [ADD] = {{add_ss, add_sd}, {add_ps, add_pd}},
        [SUBTRACT] = {{subtract_ss, subtract_sd}, {subtract_ps, subtract_pd}},
        [MULTIPLY] = {{multiply_ss, multiply_sd}, {multiply_ps, multiply_pd}},
    };
    if (!operation->first_source)
        operation->run = handlers[operation->variant][operation->run == binary_packed][operation->element_size / 8];
    return float_prepare(operation, decoded);
}

#define PACKED(ROWS, name, handler, arithmetic, how)                                                                   \
    ROWS(name##PS, handler, arithmetic, 4, how), ROWS(name##PD, handler, arithmetic, 8, how)
#define ALL(ROWS, name, shape, arithmetic, how)                                                                        \
    PACKED(ROWS, name, shape##_packed, arithmetic, how), ROWS(name##SS, shape##_scalar, arithmetic, 4, how),           \
        ROWS(name##SD, shape##_scalar, arithmetic, 8, how)

const struct instruction_row float_arithmetic_rows[] = {
    ALL(FLOAT_SSE_ROWS, ADD, binary, ADD, prepare_common),
    ALL(FLOAT_SSE_ROWS, SUB, binary, SUBTRACT, prepare_common),
    ALL(FLOAT_SSE_ROWS, MUL, binary, MULTIPLY, prepare_common),
    ALL(FLOAT_SSE_ROWS, DIV, binary, DIVIDE, float_prepare),
    ALL(FLOAT_SSE_ROWS, MIN, binary, MINIMUM, float_prepare),
    ALL(FLOAT_SSE_ROWS, MAX, binary, MAXIMUM, float_prepare),
    ALL(FLOAT_SSE_ROWS, SQRT, unary, ROOT, float_prepare),
    ALL(FLOAT_SSE_ROWS, ROUND, unary, ROUND, float_prepare_rounding),
    ALL(FLOAT_ROW, VRNDSCALE, unary, ROUND_TO_SCALE, float_prepare_rounding),
    ALL(FLOAT_ROW, VSCALEF, binary, SCALE, float_prepare),
    ALL(FLOAT_ROW, VGETEXP, unary, EXPONENT, float_prepare),
    ALL(FLOAT_ROW, VRCP14, unary, RECIPROCAL_14, float_prepare),
    ALL(FLOAT_ROW, VRSQRT14, unary, RECIPROCAL_ROOT_14, float_prepare),
    PACKED(FLOAT_SSE_ROWS, ADDSUB, subtract_and_add, 0, float_prepare),
    PACKED(FLOAT_SSE_ROWS, HADD, horizontal, ADD, float_prepare),
    PACKED(FLOAT_SSE_ROWS, HSUB, horizontal, SUBTRACT, float_prepare),
    FLOAT_SSE_ROWS(RCPPS, unary_packed, RECIPROCAL, 4, float_prepare),
    FLOAT_SSE_ROWS(RCPSS, unary_scalar, RECIPROCAL, 4, float_prepare),
    FLOAT_SSE_ROWS(RSQRTPS, unary_packed, RECIPROCAL_ROOT, 4, float_prepare),
    FLOAT_SSE_ROWS(RSQRTSS, unary_scalar, RECIPROCAL_ROOT, 4, float_prepare),
    {0},
};
