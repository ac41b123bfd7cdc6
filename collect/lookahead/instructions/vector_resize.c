/* Lanes made wider or narrower: extensions, truncations and packs. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/instructions/lanewise.h"

enum resize {
    RESIZE_PLAIN, /* adds zeros or cuts */
    RESIZE_SIGNED,
    RESIZE_UNSIGNED,
    RESIZE_SIGNED_TO_UNSIGNED,
};

/* The variant holds the way and the size of a source lane. */
#define RESIZE(handler, way, from, to) handler, .variant = (way) << 8 | (from), .element_size = (to)

static void extend(struct emulator *emulator, const struct operation *operation)
{
    unsigned from = operation->variant & 0xff, to = operation->element_size, count = operation->vector_size / to;
    union lanes source = read_vector(emulator, operation, 1, count * from), result = {0};
    for (unsigned lane = 0; lane < count; lane++) {
        uint64_t value = lane_get(&source, from, lane);
        lane_set(&result, to, lane,
                 operation->variant >> 8 == RESIZE_SIGNED ? (uint64_t)sign_extend(value, from) : value);
    }
    write_vector(emulator, operation, 0, &result, operation->vector_size);
}

HOT_INLINE uint64_t narrowed(const struct operation *operation, const union lanes *source, unsigned lane)
{
    unsigned from = operation->variant & 0xff, to = operation->element_size;
    uint64_t value = lane_get(source, from, lane);
    switch (operation->variant >> 8) {
    case RESIZE_SIGNED:
        return (uint64_t)saturate_signed(sign_extend(value, from), to);
    case RESIZE_UNSIGNED:
        return MIN_OF(value, size_mask(to));
    case RESIZE_SIGNED_TO_UNSIGNED:
        return (uint64_t)saturate_unsigned(sign_extend(value, from), to);
    default:
        return value;
    }
}

static void narrow(struct emulator *emulator, const struct operation *operation)
{
    unsigned count = operation->vector_size / (operation->variant & 0xffu), to = operation->element_size;
    union lanes source = read_vector(emulator, operation, 1, operation->vector_size), result = {0};
    for (unsigned lane = 0; lane < count; lane++)
        lane_set(&result, to, lane, narrowed(operation, &source, lane));
    write_vector(emulator, operation, 0, &result, count * to);
}

/* Each 16 bytes of the result are 8 from the first source, then 8 from the second. */
static void pack(struct emulator *emulator, const struct operation *operation)
{
    union lanes a = read_source(emulator, operation, 0), b = read_source(emulator, operation, 1), result = {0};
    unsigned to = operation->element_size, half = 8 / to;
    for (unsigned block = 0; block < operation->vector_size / 16u; block++)
        for (unsigned i = 0; i < half; i++) {
            lane_set(&result, to, 2 * block * half + i, narrowed(operation, &a, block * half + i));
            lane_set(&result, to, (2 * block + 1) * half + i, narrowed(operation, &b, block * half + i));
        }
    write_vector(emulator, operation, 0, &result, operation->vector_size);
}

#define RESIZE_ROWS(small, large, small_size, large_size)                                                              \
    SSE_ROWS(PMOVZX##small##large, RESIZE(extend, RESIZE_PLAIN, small_size, large_size)),                              \
        SSE_ROWS(PMOVSX##small##large, RESIZE(extend, RESIZE_SIGNED, small_size, large_size)),                         \
        ROW(VPMOV##large##small, RESIZE(narrow, RESIZE_PLAIN, large_size, small_size)),                                \
        ROW(VPMOVS##large##small, RESIZE(narrow, RESIZE_SIGNED, large_size, small_size)),                              \
        ROW(VPMOVUS##large##small, RESIZE(narrow, RESIZE_UNSIGNED, large_size, small_size))

const struct instruction_row vector_resize_rows[] = {
    RESIZE_ROWS(B, W, 1, 2),
    RESIZE_ROWS(B, D, 1, 4),
    RESIZE_ROWS(B, Q, 1, 8),
    RESIZE_ROWS(W, D, 2, 4),
    RESIZE_ROWS(W, Q, 2, 8),
    RESIZE_ROWS(D, Q, 4, 8),
    SSE_ROWS(PACKSSWB, RESIZE(pack, RESIZE_SIGNED, 2, 1)),
    SSE_ROWS(PACKSSDW, RESIZE(pack, RESIZE_SIGNED, 4, 2)),
    SSE_ROWS(PACKUSWB, RESIZE(pack, RESIZE_SIGNED_TO_UNSIGNED, 2, 1)),
    SSE_ROWS(PACKUSDW, RESIZE(pack, RESIZE_SIGNED_TO_UNSIGNED, 4, 2)),
    {0},
};
