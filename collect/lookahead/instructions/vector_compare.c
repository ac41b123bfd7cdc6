/* Integer comparisons and tests of vectors: to vectors, masks, general registers and flags. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/instructions/lanewise.h"

/* The low three bits are those of vpcmp's immediate. */
enum predicate {
    PREDICATE_EQUAL,
    PREDICATE_LESS,
    PREDICATE_LESS_OR_EQUAL,
    PREDICATE_FALSE,
    PREDICATE_NOT,
    PREDICATE_GREATER = PREDICATE_NOT | PREDICATE_LESS_OR_EQUAL,
    PREDICATE_UNSIGNED = 8,
};

#define COMPARE_LANES(relation)                                                                                        \
    if (step == 1) {                                                                                                   \
        SET_LANES(result.i8, size, -(a->i8[i] relation b->i8[i]))                                                      \
    } else if (step == 2) {                                                                                            \
        SET_LANES(result.i16, size, -(a->i16[i] relation b->i16[i]))                                                   \
    } else if (step == 4) {                                                                                            \
        SET_LANES(result.i32, size, -(a->i32[i] relation b->i32[i]))                                                   \
    } else {                                                                                                           \
        SET_LANES(result.i64, size, -(a->i64[i] relation b->i64[i]))                                                   \
    }

static union lanes equal_lanes(const union lanes *a, const union lanes *b, unsigned step, unsigned size)
{
    union lanes result = {0};
    COMPARE_LANES(==)
    return result;
}

static union lanes greater_lanes(const union lanes *a, const union lanes *b, unsigned step, unsigned size)
{
    union lanes result = {0};
    COMPARE_LANES(>)
    return result;
}

static void write_outcomes(struct emulator *emulator, const struct operation *operation, const union lanes *outcomes,
                           bool negated)
{
    unsigned step = operation->element_size, size = operation->vector_size;
    uint64_t bits = lane_signs(outcomes, step, size);
    bits = (negated ? ~bits & low_bits(size / step) : bits) & active_lanes(emulator, operation);
    write_mask(emulator, operation->operands[0].number, bits);
}

static void compare_to_mask(struct emulator *emulator, const struct operation *operation)
{
    unsigned step = operation->element_size, size = operation->vector_size;
    unsigned predicate = operation->variant | (operation->immediate & 7), relation = predicate % PREDICATE_NOT;
    union lanes a = read_cancelling_source(emulator, operation, 0), b = read_cancelling_source(emulator, operation, 1);
    if (predicate & PREDICATE_UNSIGNED && relation != PREDICATE_EQUAL) {
        uint64_t signs = UINT64_MAX / size_mask(step) << (8 * step - 1);
        SET_LANES(a.u64, size, a.u64[i] ^ signs)
        SET_LANES(b.u64, size, b.u64[i] ^ signs)
    }
    union lanes outcomes = relation == PREDICATE_EQUAL           ? equal_lanes(&a, &b, step, size)
                           : relation == PREDICATE_LESS          ? greater_lanes(&b, &a, step, size)
                           : relation == PREDICATE_LESS_OR_EQUAL ? greater_lanes(&a, &b, step, size)
                                                                 : (union lanes){0};
    write_outcomes(emulator, operation, &outcomes,
                   (relation == PREDICATE_LESS_OR_EQUAL) != ((predicate & PREDICATE_NOT) != 0));
}

static void compare(struct emulator *emulator, const struct operation *operation)
{
    if (operation->is_evex) {
        compare_to_mask(emulator, operation);
        return;
    }
    unsigned step = operation->element_size, size = operation->vector_size;
    union lanes a = read_cancelling_source(emulator, operation, 0), b = read_cancelling_source(emulator, operation, 1);
    union lanes result =
        operation->variant == PREDICATE_EQUAL ? equal_lanes(&a, &b, step, size) : greater_lanes(&a, &b, step, size);
    write_vector(emulator, operation, 0, &result, size);
}

/* String functions spend their time in the next two. */
static void compare_bytes_to_vector(struct emulator *emulator, const struct operation *operation)
{
    RETURN_IF_PLAIN(16, i8, -(a.u8[i] == b.u8[i]));
    RETURN_IF_PLAIN(32, i8, -(a.u8[i] == b.u8[i]));
    compare(emulator, operation);
}

static void compare_bytes_to_mask(struct emulator *emulator, const struct operation *operation)
{
    union lanes a, b, outcomes;
    if (!read_plain_sources(emulator, operation, &a, &b, 32)) {
        compare_to_mask(emulator, operation);
        return;
    }
    SET_LANES(outcomes.i8, 32, -(a.u8[i] == b.u8[i]))
    write_mask(emulator, operation->operands[0].number, lane_signs(&outcomes, 1, 32));
}

static bool notice_equal_bytes(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)decoded;
    if (operation->element_size == 1 && (operation->variant | operation->immediate) == PREDICATE_EQUAL)
        operation->run = operation->is_evex ? compare_bytes_to_mask : compare_bytes_to_vector;
    return true;
}

/* vptestnm, and with PREDICATE_NOT vptestm. */
static void test_to_mask(struct emulator *emulator, const struct operation *operation)
{
    static const union lanes zeros;
    union lanes a = read_source(emulator, operation, 0), b = read_source(emulator, operation, 1);
    SET_LANES(a.u64, operation->vector_size, a.u64[i] & b.u64[i])
    union lanes outcomes = equal_lanes(&a, &zeros, operation->element_size, operation->vector_size);
    write_outcomes(emulator, operation, &outcomes, operation->variant == PREDICATE_NOT);
}

/* ptest looks at every bit, vtestps and vtestpd at the signs. */
static void test_to_flags(struct emulator *emulator, const struct operation *operation)
{
    unsigned step = operation->element_size, size = operation->vector_size;
    union lanes a = read_vector(emulator, operation, 0, size), b = read_vector(emulator, operation, 1, size);
    uint64_t tested = operation->variant ? UINT64_MAX / size_mask(step) << (8 * step - 1) : UINT64_MAX;
    uint64_t in_both = 0, in_second_only = 0;
    for (unsigned i = 0; i < size / 8; i++) {
        in_both |= a.u64[i] & b.u64[i];
        in_second_only |= ~a.u64[i] & b.u64[i];
    }
    write_flags(emulator, FLAGS_STATUS, (in_both & tested ? 0 : FLAG_ZERO) | (in_second_only & tested ? 0 : FLAG_CARRY),
                0);
}

static void gather_signs(struct emulator *emulator, const struct operation *operation)
{
    const union lanes *source = read_vector_bytes(emulator, operation->operands[1].number, 0, operation->vector_size);
    write_operand(emulator, operation, 0, lane_signs(source, operation->element_size, operation->vector_size));
}

#define COMPARE_ROWS(suffix, size)                                                                                     \
    SSE_ROWS(PCMPEQ##suffix, compare, .variant = PREDICATE_EQUAL, .element_size = (size),                              \
             .prepare = notice_equal_bytes),                                                                           \
        SSE_ROWS(PCMPGT##suffix, compare, .variant = PREDICATE_GREATER, .element_size = (size)),                       \
        ROW(VPCMP##suffix, compare_to_mask, .element_size = (size), .prepare = notice_equal_bytes),                    \
        ROW(VPCMPU##suffix, compare_to_mask, .variant = PREDICATE_UNSIGNED, .element_size = (size)),                   \
        ROW(VPTESTM##suffix, test_to_mask, .variant = PREDICATE_NOT, .element_size = (size)),                          \
        ROW(VPTESTNM##suffix, test_to_mask, .element_size = (size)),                                                   \
        ROW(VPMOV##suffix##2M, gather_signs, .element_size = (size))

const struct instruction_row vector_compare_rows[] = {
    COMPARE_ROWS(B, 1),
    COMPARE_ROWS(W, 2),
    COMPARE_ROWS(D, 4),
    COMPARE_ROWS(Q, 8),
    SSE_ROWS(PTEST, test_to_flags, .element_size = 8),
    ROW(VTESTPS, test_to_flags, .variant = true, .element_size = 4),
    ROW(VTESTPD, test_to_flags, .variant = true, .element_size = 8),
    SSE_ROWS(PMOVMSKB, gather_signs, .element_size = 1),
    SSE_ROWS(MOVMSKPS, gather_signs, .element_size = 4),
    SSE_ROWS(MOVMSKPD, gather_signs, .element_size = 8),
    {0},
};
