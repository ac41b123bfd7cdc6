/* Floating-point comparisons and classes, to flags, vectors and masks. */
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/instructions/families.h"

enum relation {
    GREATER = 0,
    LESS = FLAG_CARRY,
    EQUAL = FLAG_ZERO,
    UNORDERED = FLAG_CARRY | FLAG_ZERO | FLAG_PARITY,
};

#define RELATION_KERNEL(name)                                                                                          \
    static uint64_t name(uint64_t a, uint64_t b, uint64_t c)                                                           \
    {                                                                                                                  \
        (void)c;                                                                                                       \
        bool carry, zero, parity;                                                                                      \
        __asm__ volatile(#name " %4, %3" : "=@ccc"(carry), "=@ccz"(zero), "=@ccp"(parity) : "x"(a), "x"(b));           \
        return (uint64_t)(carry * FLAG_CARRY | zero * FLAG_ZERO | parity * FLAG_PARITY);                               \
    }

// clang-format off
RELATION_KERNEL(ucomiss)
RELATION_KERNEL(ucomisd)
RELATION_KERNEL(comiss)
RELATION_KERNEL(comisd)

/* By whether a quiet NaN raises an exception, and by size. */
static float_kernel *const relations[2][2] = {{ucomiss, ucomisd}, {comiss, comisd}};
// clang-format on

static void compare_to_flags(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size;
    uint64_t a = read_scalar(emulator, operation, 0, size), b = read_scalar(emulator, operation, 1, size);
    uint64_t relation = float_run(emulator, operation, relations[operation->variant][size / 8], a, b, 0);
    write_flags(emulator, FLAGS_STATUS, (uint32_t)relation, 0);
}

/* In a predicate, bit 2 negates, bit 3 turns round the answer for NaNs, and bit 4 whether they raise an exception. */
static uint64_t holds(uint64_t a, uint64_t b, uint64_t predicate, unsigned size)
{
    bool is_ordering = predicate % 4 == 1 || predicate % 4 == 2;
    uint64_t relation = relations[is_ordering != (predicate >> 4 & 1)][size / 8](a, b, 0);
    const bool basic[] = {relation == EQUAL, relation == LESS, relation == LESS || relation == EQUAL,
                          relation == UNORDERED};
    bool negated = (predicate >> 2 & 1) != (relation == UNORDERED && predicate >> 3 & 1);
    return basic[predicate % 4] != negated ? UINT64_MAX : 0;
}

static uint64_t holds_single(uint64_t a, uint64_t b, uint64_t predicate)
{
    return holds(a, b, predicate, 4);
}

static uint64_t holds_double(uint64_t a, uint64_t b, uint64_t predicate)
{
    return holds(a, b, predicate, 8);
}

static void compare_scalar(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size;
    uint64_t a = read_scalar(emulator, operation, operation->first_source, size);
    uint64_t b = read_scalar(emulator, operation, operation->first_source + 1u, size);
    uint64_t result =
        float_run(emulator, operation, size == 4 ? holds_single : holds_double, a, b, operation->immediate);
    if (operation->is_evex)
        write_mask(emulator, operation->operands[0].number, result & 1);
    else
        write_float(emulator, operation, result, size);
}

static void compare_packed(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size, bytes = operation->vector_size;
    union lanes a = read_vector(emulator, operation, operation->first_source, bytes);
    union lanes b = read_vector(emulator, operation, operation->first_source + 1u, bytes);
    float_kernel *kernel = size == 4 ? holds_single : holds_double;
    struct float_lanes lanes = {kernel, kernel, &a, &b, NULL, bytes / size, size, size};
    union lanes result = float_run_lanes(emulator, operation, &lanes);
    if (!operation->is_evex) {
        write_vector(emulator, operation, 0, &result, bytes);
        return;
    }
    uint64_t mask = 0;
    for (unsigned i = 0; i < lanes.count; i++)
        mask |= (lane_get(&result, size, i) & 1) << i;
    write_mask(emulator, operation->operands[0].number, mask);
}

/* SSE has only the first eight predicates. */
static bool prepare_predicate(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    operation->immediate &= operation->first_source ? 31 : 7;
    return float_prepare(operation, decoded);
}

/* The bits of vfpclass's immediate that a value matches. */
static unsigned classes_of(uint64_t value, unsigned size, bool denormals_are_zero)
{
    enum {
        QUIET_NAN = 1,
        PLUS_ZERO = 2,
        PLUS_INFINITY = 8,
        DENORMAL = 0x20,
        NEGATIVE = 0x40,
        SIGNALING_NAN = 0x80
    };
    uint64_t smallest_normal = (uint64_t)1 << (size == 4 ? 23 : 52), magnitude = value & size_mask(size) >> 1;
    uint64_t infinity = (size_mask(size) >> 1) & ~(smallest_normal - 1);
    bool negative = magnitude != value;
    if (magnitude > infinity)
        return magnitude & smallest_normal >> 1 ? QUIET_NAN : SIGNALING_NAN;
    if (magnitude == infinity)
        return (unsigned)PLUS_INFINITY << negative;
    if (magnitude == 0 || (magnitude < smallest_normal && denormals_are_zero))
        return (unsigned)PLUS_ZERO << negative;
    return (magnitude < smallest_normal ? DENORMAL : 0u) | (negative ? NEGATIVE : 0u);
}

/* The variant says whether it is packed. */
static void classify(struct emulator *emulator, const struct operation *operation)
{
    unsigned size = operation->element_size, bytes = operation->variant ? operation->vector_size : size;
    union lanes values = read_vector(emulator, operation, 1, bytes);
    emulator->tainted |= emulator->cpu.unknown_controls;
    bool denormals_are_zero = emulator->cpu.mxcsr & MXCSR_DENORMALS_ARE_ZERO;
    uint64_t mask = 0;
    for (unsigned i = 0; i < bytes / size; i++)
        if (classes_of(lane_get(&values, size, i), size, denormals_are_zero) & operation->immediate)
            mask |= (uint64_t)1 << i;
    mask &= active_lanes(emulator, operation);
    write_mask(emulator, operation->operands[0].number, mask);
}

const struct instruction_row float_compare_rows[] = {
    FLOAT_SSE_ROWS(UCOMISS, compare_to_flags, false, 4, float_prepare),
    FLOAT_SSE_ROWS(UCOMISD, compare_to_flags, false, 8, float_prepare),
    FLOAT_SSE_ROWS(COMISS, compare_to_flags, true, 4, float_prepare),
    FLOAT_SSE_ROWS(COMISD, compare_to_flags, true, 8, float_prepare),
    FLOAT_SSE_ROWS(CMPSS, compare_scalar, 0, 4, prepare_predicate),
    FLOAT_SSE_ROWS(CMPSD, compare_scalar, 0, 8, prepare_predicate),
    FLOAT_SSE_ROWS(CMPPS, compare_packed, 0, 4, prepare_predicate),
    FLOAT_SSE_ROWS(CMPPD, compare_packed, 0, 8, prepare_predicate),
    FLOAT_ROW(VFPCLASSSS, classify, false, 4, NULL),
    FLOAT_ROW(VFPCLASSSD, classify, false, 8, NULL),
    FLOAT_ROW(VFPCLASSPS, classify, true, 4, NULL),
    FLOAT_ROW(VFPCLASSPD, classify, true, 8, NULL),
    {0},
};
