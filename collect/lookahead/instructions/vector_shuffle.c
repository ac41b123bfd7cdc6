/* Shuffles, permutations and blends: each lane of the result is a lane of a source, or zero. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/vector_access.h"

/* A pick is a lane's number, plus where it comes from. */
enum {
    FROM_SECOND = VECTOR_BYTES,
    FROM_ZEROS = 2 * VECTOR_BYTES
};

/* What the operands are, from the first source on. */
enum layout {
    ONE_SOURCE,     /* the second operand, even without VEX */
    SHIFTED_SOURCE, /* the destination, without VEX */
    TWO_SOURCES,
    TWO_SOURCES_CONTROL, /* without VEX, the control is xmm0 */
    SOURCE_CONTROL,      /* or an immediate in the control's place */
    CONTROL_SOURCE,
    TABLES_REPLACING_CONTROL,
    TABLES_REPLACING_FIRST,
};

struct shuffle {
    struct tracked_vector sources[3];
    union lanes control;
    unsigned unit, count, per_block; /* bytes in a lane, lanes in all, and lanes in 16 bytes */
    unsigned immediate;
    bool has_control;
};

HOT_INLINE void shuffle_read(struct shuffle *shuffle, struct emulator *emulator, const struct operation *operation,
                             enum layout layout)
{
    int at = operation->first_source, first = at, second = -1, control = -1;
    if (layout == ONE_SOURCE)
        first = 1;
    else if (layout == TWO_SOURCES || layout == TWO_SOURCES_CONTROL)
        second = at + 1, control = layout == TWO_SOURCES_CONTROL && at ? 3 : -1;
    else if (layout == SOURCE_CONTROL && operation->operands[at + 1].kind != OPERAND_IMMEDIATE)
        control = at + 1;
    else if (layout == CONTROL_SOURCE && operation->operands[2].kind != OPERAND_IMMEDIATE)
        control = 1, first = 2;
    else if (layout == TABLES_REPLACING_CONTROL)
        control = 0, second = 2;
    else if (layout == TABLES_REPLACING_FIRST)
        first = 0, control = 1, second = 2;

    /* Any lane of a source may be picked, whatever the write mask. */
    struct operation plain = without_write_mask(operation);
    shuffle->sources[0] = read_tracked(emulator, &plain, (unsigned)first);
    shuffle->sources[1] = second < 0 ? (struct tracked_vector){0} : read_tracked(emulator, &plain, (unsigned)second);
    shuffle->sources[2] = (struct tracked_vector){0};
    shuffle->has_control = control >= 0;
    shuffle->control = control >= 0 ? read_vector(emulator, &plain, (unsigned)control, operation->vector_size)
                       : layout == TWO_SOURCES_CONTROL ? *read_vector_bytes(emulator, 0, 0, 16)
                                                       : (union lanes){0};
    shuffle->unit = operation->variant;
    shuffle->count = (unsigned)operation->vector_size >> __builtin_ctz(shuffle->unit);
    shuffle->per_block = 16u >> __builtin_ctz(shuffle->unit);
    shuffle->immediate = (uint8_t)operation->immediate;
}

HOT_INLINE void copy_picks(union lanes *result, const struct shuffle *shuffle, const uint8_t *picks, size_t unit)
{
    for (size_t lane = 0; lane < shuffle->count; lane++)
        memcpy(result->u8 + lane * unit,
               shuffle->sources[picks[lane] / VECTOR_BYTES].value.u8 + picks[lane] % VECTOR_BYTES * unit, unit);
}

static void shuffle_write(const struct shuffle *shuffle, const uint8_t *picks, struct emulator *emulator,
                          const struct operation *operation)
{
    struct tracked_vector result = {0};
    unsigned unit = shuffle->unit;
    if ((shuffle->sources[0].unknown | shuffle->sources[1].unknown) & low_bits(operation->vector_size))
        for (unsigned lane = 0; lane < shuffle->count; lane++)
            tracked_copy(&result, lane * unit, &shuffle->sources[picks[lane] / VECTOR_BYTES],
                         picks[lane] % VECTOR_BYTES * unit, unit);
    else if (unit == 1)
        copy_picks(&result.value, shuffle, picks, 1);
    else if (unit == 2)
        copy_picks(&result.value, shuffle, picks, 2);
    else if (unit == 4)
        copy_picks(&result.value, shuffle, picks, 4);
    else if (unit == 8)
        copy_picks(&result.value, shuffle, picks, 8);
    else
        copy_picks(&result.value, shuffle, picks, 16);
    write_tracked(emulator, operation, 0, &result, operation->vector_size);
}

/* Between xmm registers. For each 4 bytes of the result, 4 bits of the variant name an operand and a quarter of it. */
static void pick_quarters(struct emulator *emulator, const struct operation *operation)
{
    uint32_t result[4];
    uint64_t unknown = 0;
    for (unsigned lane = 0, pick = operation->variant; lane < 4; lane++, pick >>= 4) {
        unsigned number = operation->operands[pick >> 2 & 3].number, quarter = pick & 3;
        result[lane] = emulator->cpu.vectors[number].u32[quarter];
        unknown |= (emulator->cpu.unknown_vector_bytes[number] >> 4 * quarter & 0xf) << 4 * lane;
    }
    set_vector(emulator, operation, operation->operands[0].number, result, 16, unknown);
}

/* The commonest shuffles have picks that can be worked out once, at decoding. */
static void pick_ahead(struct operation *operation, enum layout layout, void (*pick)(const struct shuffle *, uint8_t *))
{
    unsigned unit = operation->variant, first = layout == ONE_SOURCE ? 1 : operation->first_source;
    unsigned last = layout == ONE_SOURCE ? first : first + 1;
    if ((layout != ONE_SOURCE && layout != TWO_SOURCES) || (unit != 4 && unit != 8) || operation->vector_size != 16 ||
        operation->write_mask || operation->operands[last].kind != OPERAND_VECTOR)
        return;
    uint8_t picks[VECTOR_BYTES] = {0};
    pick(
        &(struct shuffle){
            .unit = unit, .count = 16 / unit, .per_block = 16 / unit, .immediate = (uint8_t)operation->immediate},
        picks);
    unsigned quarters = 0;
    for (unsigned offset = 0; offset < 16; offset += 4) {
        unsigned from = picks[offset / unit];
        quarters |= ((from >= FROM_SECOND ? last : first) << 2 | (from % FROM_SECOND * unit + offset % unit) / 4)
                    << offset;
    }
    operation->variant = (uint16_t)quarters;
    operation->run = pick_quarters;
}

/*
 * A handler and its preparation, from an expression for the pick of each `lane`, given the shuffle `s`. The lane is
 * number `place` of the 16-byte block whose first lane is `block`.
 */
#define SHUFFLE(name, layout, pick)                                                                                    \
    static inline void name##_picks(const struct shuffle *s, uint8_t *restrict picks)                                  \
    {                                                                                                                  \
        for (unsigned block = 0; block < s->count; block += s->per_block)                                              \
            for (unsigned place = 0, lane = block; place < s->per_block; place++, lane++)                              \
                picks[lane] = (uint8_t)(pick);                                                                         \
    }                                                                                                                  \
    static void name(struct emulator *emulator, const struct operation *operation)                                     \
    {                                                                                                                  \
        struct shuffle shuffle;                                                                                        \
        uint8_t picks[VECTOR_BYTES] = {0};                                                                             \
        shuffle_read(&shuffle, emulator, operation, layout);                                                           \
        name##_picks(&shuffle, picks);                                                                                 \
        shuffle_write(&shuffle, picks, emulator, operation);                                                           \
    }                                                                                                                  \
    static bool name##_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded)                    \
    {                                                                                                                  \
        (void)decoded;                                                                                                 \
        pick_ahead(operation, layout, name##_picks);                                                                   \
        return true;                                                                                                   \
    }

static inline unsigned second_if(bool condition)
{
    return condition ? FROM_SECOND : 0;
}

/* The immediate's two bits for this lane, of four. */
static inline unsigned of_four(const struct shuffle *s, unsigned lane)
{
    return s->immediate >> lane % 4 * 2 & 3;
}

static inline unsigned control_of(const struct shuffle *s, unsigned lane)
{
    return s->control.u8[lane * s->unit];
}

/* Lane `index` of the `count` from `start` on in the second source, followed by those in the first. */
static inline unsigned of_joined(unsigned start, unsigned index, unsigned count)
{
    return index < count ? FROM_SECOND + start + index : index < 2 * count ? start + index - count : FROM_ZEROS;
}

static inline unsigned of_halves(unsigned control)
{
    return control & 8 ? FROM_ZEROS : second_if(control & 2) + (control & 1);
}

static inline unsigned of_tables(const struct shuffle *s, unsigned lane)
{
    return second_if(control_of(s, lane) & s->count) + (control_of(s, lane) & (s->count - 1));
}

SHUFFLE(unpack_low, TWO_SOURCES, second_if(place & 1) + block + place / 2)
SHUFFLE(unpack_high, TWO_SOURCES, second_if(place & 1) + block + (s->per_block + place) / 2)
SHUFFLE(repeat_even, ONE_SOURCE, lane & ~1u)
SHUFFLE(repeat_odd, ONE_SOURCE, lane | 1)
SHUFFLE(shuffle_bytes, SOURCE_CONTROL, s->control.u8[lane] & 0x80 ? FROM_ZEROS : block + s->control.u8[lane] % 16u)
SHUFFLE(shuffle_low_four, ONE_SOURCE, place < 4 ? block + of_four(s, place) : lane)
SHUFFLE(shuffle_high_four, ONE_SOURCE, place < 4 ? lane : block + 4 + of_four(s, place))
SHUFFLE(shuffle_floats, TWO_SOURCES, second_if(place >= 2) + block + of_four(s, place))
SHUFFLE(shuffle_doubles, TWO_SOURCES, second_if(place) + block + (s->immediate >> lane & 1))
SHUFFLE(shuffle_blocks, TWO_SOURCES,
        second_if(lane >= s->count / 2) + (s->count == 4 ? of_four(s, lane) : s->immediate >> lane & 1))
SHUFFLE(permute_floats, SOURCE_CONTROL, block + (s->has_control ? control_of(s, lane) & 3 : of_four(s, place)))
SHUFFLE(permute_doubles, SOURCE_CONTROL,
        block + ((s->has_control ? control_of(s, lane) >> 1 : s->immediate >> lane) & 1))
SHUFFLE(permute, CONTROL_SOURCE, s->has_control ? control_of(s, lane) & (s->count - 1) : (lane & 4) + of_four(s, lane))
SHUFFLE(permute_halves, TWO_SOURCES, of_halves(s->immediate >> 4 * lane))
SHUFFLE(permute_over_control, TABLES_REPLACING_CONTROL, of_tables(s, lane))
SHUFFLE(permute_over_table, TABLES_REPLACING_FIRST, of_tables(s, lane))
SHUFFLE(shift_bytes_left, SHIFTED_SOURCE, place >= s->immediate ? lane - s->immediate : FROM_ZEROS)
SHUFFLE(shift_bytes_right, SHIFTED_SOURCE, place + s->immediate < 16 ? lane + s->immediate : FROM_ZEROS)
SHUFFLE(align_bytes, TWO_SOURCES, of_joined(block, place + s->immediate, 16))
SHUFFLE(align_lanes, TWO_SOURCES, of_joined(0, lane + (s->immediate & (s->count - 1)), s->count))
SHUFFLE(blend, TWO_SOURCES, second_if(s->immediate >> lane % 8 & 1) + lane)
SHUFFLE(blend_by_signs, TWO_SOURCES_CONTROL, second_if(s->control.i8[(lane + 1) * s->unit - 1] < 0) + lane)

static void blend_by_mask(struct emulator *emulator, const struct operation *operation)
{
    struct tracked_vector result =
        operation->zeroing ? (struct tracked_vector){0} : read_tracked(emulator, operation, 1);
    struct tracked_vector second = read_tracked(emulator, operation, 2);
    uint64_t active = active_lanes(emulator, operation);
    for (unsigned offset = 0, unit = operation->element_size; offset < operation->vector_size;
         offset += unit, active >>= 1)
        if (active & 1)
            tracked_copy(&result, offset, &second, offset, unit);
    struct operation plain = without_write_mask(operation);
    write_tracked(emulator, &plain, 0, &result, operation->vector_size);
}

/* The variant is the size of the lanes that move. */
#define LANES(handler, size) handler, .variant = (size), .element_size = (size), .prepare = handler##_prepare
#define BLOCKS(handler, size) handler, .variant = 16, .element_size = (size), .prepare = handler##_prepare
#define UNPACK_ROWS(before, after, size)                                                                               \
    SSE_ROWS(before##L##after, LANES(unpack_low, size)), SSE_ROWS(before##H##after, LANES(unpack_high, size))
#define PERMUTE_ROWS(suffix, size)                                                                                     \
    ROW(VPERM##suffix, LANES(permute, size)), ROW(VPERMI2##suffix, LANES(permute_over_control, size)),                 \
        ROW(VPERMT2##suffix, LANES(permute_over_table, size))

const struct instruction_row vector_shuffle_rows[] = {
    UNPACK_ROWS(PUNPCK, BW, 1),
    UNPACK_ROWS(PUNPCK, WD, 2),
    UNPACK_ROWS(PUNPCK, DQ, 4),
    UNPACK_ROWS(PUNPCK, QDQ, 8),
    UNPACK_ROWS(UNPCK, PS, 4),
    UNPACK_ROWS(UNPCK, PD, 8),
    SSE_ROWS(MOVDDUP, LANES(repeat_even, 8)),
    SSE_ROWS(MOVSLDUP, LANES(repeat_even, 4)),
    SSE_ROWS(MOVSHDUP, LANES(repeat_odd, 4)),
    SSE_ROWS(PSHUFB, LANES(shuffle_bytes, 1)),
    SSE_ROWS(PSHUFD, LANES(shuffle_low_four, 4)),
    SSE_ROWS(PSHUFLW, LANES(shuffle_low_four, 2)),
    SSE_ROWS(PSHUFHW, LANES(shuffle_high_four, 2)),
    SSE_ROWS(SHUFPS, LANES(shuffle_floats, 4)),
    SSE_ROWS(SHUFPD, LANES(shuffle_doubles, 8)),
    ROW(VSHUFF32X4, BLOCKS(shuffle_blocks, 4)),
    ROW(VSHUFI32X4, BLOCKS(shuffle_blocks, 4)),
    ROW(VSHUFF64X2, BLOCKS(shuffle_blocks, 8)),
    ROW(VSHUFI64X2, BLOCKS(shuffle_blocks, 8)),
    ROW(VPERMILPS, LANES(permute_floats, 4)),
    ROW(VPERMILPD, LANES(permute_doubles, 8)),
    ROW(VPERM2F128, BLOCKS(permute_halves, 8)),
    ROW(VPERM2I128, BLOCKS(permute_halves, 8)),
    PERMUTE_ROWS(B, 1),
    PERMUTE_ROWS(W, 2),
    PERMUTE_ROWS(D, 4),
    PERMUTE_ROWS(Q, 8),
    PERMUTE_ROWS(PS, 4),
    PERMUTE_ROWS(PD, 8),
    SSE_ROWS(PSLLDQ, LANES(shift_bytes_left, 1)),
    SSE_ROWS(PSRLDQ, LANES(shift_bytes_right, 1)),
    SSE_ROWS(PALIGNR, LANES(align_bytes, 1)),
    ROW(VALIGND, LANES(align_lanes, 4)),
    ROW(VALIGNQ, LANES(align_lanes, 8)),
    SSE_ROWS(PBLENDW, LANES(blend, 2)),
    ROW(VPBLENDD, LANES(blend, 4)),
    SSE_ROWS(BLENDPS, LANES(blend, 4)),
    SSE_ROWS(BLENDPD, LANES(blend, 8)),
    SSE_ROWS(PBLENDVB, LANES(blend_by_signs, 1)),
    SSE_ROWS(BLENDVPS, LANES(blend_by_signs, 4)),
    SSE_ROWS(BLENDVPD, LANES(blend_by_signs, 8)),
    ROW(VPBLENDMB, blend_by_mask, .element_size = 1),
    ROW(VPBLENDMW, blend_by_mask, .element_size = 2),
    ROW(VPBLENDMD, blend_by_mask, .element_size = 4),
    ROW(VPBLENDMQ, blend_by_mask, .element_size = 8),
    ROW(VBLENDMPS, blend_by_mask, .element_size = 4),
    ROW(VBLENDMPD, blend_by_mask, .element_size = 8),
    {0},
};
