/* Conversions between integers and floating-point numbers of each size. */
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/instructions/families.h"

/* DO(name, instruction, to register, from register, to size, from size). A 64-bit integer follows its 32-bit twin. */
#define TO_INTEGER(DO, name, instruction, size)                                                                        \
    DO(name##32, instruction " %1, %k0", "r", "x", 4, size) DO(name##64, instruction " %1, %q0", "r", "x", 8, size)
#define FROM_INTEGER(DO, from, to, instruction, operands, size)                                                        \
    DO(from##32_TO_##to, instruction " %k1, " operands, "x", "r", size, 4)                                             \
    DO(from##64_TO_##to, instruction " %q1, " operands, "x", "r", size, 8)
#define WITH_INTEGERS(DO, type, suffix, size)                                                                          \
    TO_INTEGER(DO, type##_TO_I, "cvt" suffix "2si", size)                                                              \
    TO_INTEGER(DO, type##_TO_U, "vcvt" suffix "2usi", size)                                                            \
    TO_INTEGER(DO, type##_CUT_TO_I, "cvtt" suffix "2si", size)                                                         \
    TO_INTEGER(DO, type##_CUT_TO_U, "vcvtt" suffix "2usi", size)                                                       \
    FROM_INTEGER(DO, I, type, "cvtsi2" suffix, "%0", size)                                                             \
    FROM_INTEGER(DO, U, type, "vcvtusi2" suffix, "%0, %0", size)
/* Halves have only packed instructions, so the other lanes are cleared first. */
#define EACH_CONVERSION(DO)                                                                                            \
    WITH_INTEGERS(DO, F32, "ss", 4)                                                                                    \
    WITH_INTEGERS(DO, F64, "sd", 8)                                                                                    \
    DO(F32_TO_F64, "cvtss2sd %1, %0", "x", "x", 8, 4)                                                                  \
    DO(F64_TO_F32, "cvtsd2ss %1, %0", "x", "x", 4, 8)                                                                  \
    DO(F16_TO_F32, "vmovd %k1, %0; vcvtph2ps %0, %0", "x", "r", 4, 2)                                                  \
    DO(F32_TO_F16, "vmovd %k1, %0; vcvtps2ph $4, %0, %0", "x", "r", 2, 4)

#define AS_KERNEL(name, instruction, to, from, to_size, from_size) UNARY_KERNEL(convert_##name, instruction, to, from)
#define AS_NAME(name, ...) name,
#define AS_ENTRY(name, instruction, to, from, to_size, from_size) {convert_##name, to_size, from_size},

// clang-format off
EACH_CONVERSION(AS_KERNEL)

enum { EACH_CONVERSION(AS_NAME) };

static const struct conversion {
    float_kernel *kernel;
    uint8_t to_size, from_size;
} conversions[] = {EACH_CONVERSION(AS_ENTRY)};
// clang-format on

static void convert_scalar(struct emulator *emulator, const struct operation *operation)
{
    const struct conversion *conversion = &conversions[operation->variant];
    uint64_t value = read_scalar(emulator, operation, operation->first_source + 1u, conversion->from_size);
    write_float(emulator, operation, float_run(emulator, operation, conversion->kernel, value, 0, 0),
                conversion->to_size);
}

static void convert_from_integer(struct emulator *emulator, const struct operation *operation)
{
    unsigned source = operation->first_source + 1u;
    const struct conversion *conversion = &conversions[operation->variant + operation->operands[source].size / 8];
    uint64_t value = read_operand(emulator, operation, source);
    write_float(emulator, operation, float_run(emulator, operation, conversion->kernel, value, 0, 0),
                conversion->to_size);
}

static void convert_to_integer(struct emulator *emulator, const struct operation *operation)
{
    const struct conversion *conversion = &conversions[operation->variant + operation->operands[0].width / 8];
    uint64_t value = read_scalar(emulator, operation, 1, conversion->from_size);
    write_operand(emulator, operation, 0, float_run(emulator, operation, conversion->kernel, value, 0, 0));
}

static void convert_packed(struct emulator *emulator, const struct operation *operation)
{
    const struct conversion *conversion = &conversions[operation->variant];
    unsigned from = conversion->from_size, to = conversion->to_size, count = operation->vector_size / MAX_OF(from, to);
    /* A bit of the mask governs lanes of one size in the source, and of another in the result. */
    struct operation sized = *operation;
    sized.element_size = conversion->from_size;
    union lanes source = read_vector(emulator, &sized, 1, count * from);
    struct float_lanes lanes = {conversion->kernel, conversion->kernel, &source, NULL, NULL, count, from, to};
    union lanes result = float_run_lanes(emulator, operation, &lanes);
    sized.element_size = conversion->to_size;
    write_vector(emulator, &sized, 0, &result, count * to);
}

#define BOTH(name, handler, conversion) FLOAT_SSE_ROWS(name, handler, conversion, 0, float_prepare)
#define ONE(name, handler, conversion) FLOAT_ROW(name, handler, conversion, 0, float_prepare)
/* `size` is S or D. */
#define INTEGER_ROWS(size, type)                                                                                       \
    BOTH(CVTSI2S##size, convert_from_integer, I32_TO_##type),                                                          \
        ONE(VCVTUSI2S##size, convert_from_integer, U32_TO_##type), BOTH(CVTDQ2P##size, convert_packed, I32_TO_##type), \
        ONE(VCVTUDQ2P##size, convert_packed, U32_TO_##type), ONE(VCVTQQ2P##size, convert_packed, I64_TO_##type),       \
        ONE(VCVTUQQ2P##size, convert_packed, U64_TO_##type), TO_INTEGER_ROWS(CVT, size, type##_TO),                    \
        TO_INTEGER_ROWS(CVTT, size, type##_CUT_TO)
#define TO_INTEGER_ROWS(start, size, how)                                                                              \
    BOTH(start##S##size##2SI, convert_to_integer, how##_I32),                                                          \
        ONE(V##start##S##size##2USI, convert_to_integer, how##_U32),                                                   \
        BOTH(start##P##size##2DQ, convert_packed, how##_I32), ONE(V##start##P##size##2UDQ, convert_packed, how##_U32), \
        ONE(V##start##P##size##2QQ, convert_packed, how##_I64),                                                        \
        ONE(V##start##P##size##2UQQ, convert_packed, how##_U64)

const struct instruction_row float_convert_rows[] = {
    INTEGER_ROWS(S, F32),
    INTEGER_ROWS(D, F64),
    BOTH(CVTSS2SD, convert_scalar, F32_TO_F64),
    BOTH(CVTSD2SS, convert_scalar, F64_TO_F32),
    BOTH(CVTPS2PD, convert_packed, F32_TO_F64),
    BOTH(CVTPD2PS, convert_packed, F64_TO_F32),
    ONE(VCVTPH2PS, convert_packed, F16_TO_F32),
    FLOAT_ROW(VCVTPS2PH, convert_packed, F32_TO_F16, 0, float_prepare_rounding),
    {0},
};
