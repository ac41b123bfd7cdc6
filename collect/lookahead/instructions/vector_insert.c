/* One piece put into a vector or taken out of it. A row's variant is the piece's size, unless it says otherwise. */
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/vector_access.h"

static unsigned piece_offset(const struct operation *operation, const struct operand *whole)
{
    return (unsigned)operation->immediate * operation->variant & (whole->width - 1u);
}

/* The result is the first source, but for a piece of the second. */
static struct tracked_vector with_piece(struct emulator *emulator, const struct operation *operation, unsigned to,
                                        unsigned from, unsigned size)
{
    /* The mask's lanes are those of the result, and not of the piece. */
    struct operation plain = without_write_mask(operation);
    struct tracked_vector result = read_tracked(emulator, &plain, operation->first_source);
    struct tracked_vector piece = read_tracked(emulator, &plain, operation->first_source + 1u);
    tracked_copy(&result, to, &piece, from, size);
    return result;
}

static void insert(struct emulator *emulator, const struct operation *operation)
{
    unsigned to = piece_offset(operation, &operation->operands[0]);
    struct tracked_vector result = with_piece(emulator, operation, to, 0, operation->variant);
    write_tracked(emulator, operation, 0, &result, operation->operands[0].width);
}

static void insert_float(struct emulator *emulator, const struct operation *operation)
{
    static const struct tracked_vector zeros;
    unsigned control = (uint8_t)operation->immediate;
    bool from_memory = operation->operands[operation->first_source + 1].kind == OPERAND_MEMORY;
    struct tracked_vector result =
        with_piece(emulator, operation, (control >> 4 & 3) * 4, from_memory ? 0 : (control >> 6) * 4, 4);
    for (unsigned lane = 0; lane < 4; lane++)
        if (control >> lane & 1)
            tracked_copy(&result, 4 * lane, &zeros, 0, 4);
    write_tracked(emulator, operation, 0, &result, 16);
}

static void extract_from(struct emulator *emulator, const struct operation *operation, unsigned offset, unsigned size)
{
    struct tracked_vector whole = read_tracked(emulator, operation, 1), piece = {0};
    tracked_copy(&piece, 0, &whole, offset, size);
    if (operation->operands[0].kind != OPERAND_GPR) {
        write_tracked(emulator, operation, 0, &piece, size);
        return;
    }
    emulator->tainted |= piece.unknown != 0;
    write_gpr(emulator, operation->operands[0].number, 8, piece.value.u64[0]);
}

static void extract(struct emulator *emulator, const struct operation *operation)
{
    extract_from(emulator, operation, piece_offset(operation, &operation->operands[1]), operation->variant);
}

/* The variant is the offset of the half that is stored or replaced. */
static void move_half(struct emulator *emulator, const struct operation *operation)
{
    if (operation->operands[0].kind == OPERAND_MEMORY) {
        extract_from(emulator, operation, operation->variant, 8);
        return;
    }
    struct tracked_vector result = with_piece(emulator, operation, operation->variant, 0, 8);
    write_tracked(emulator, operation, 0, &result, 16);
}

static void move_high_to_low(struct emulator *emulator, const struct operation *operation)
{
    struct tracked_vector result = with_piece(emulator, operation, 0, 8, 8);
    write_tracked(emulator, operation, 0, &result, 16);
}

#define ELEMENT_ROWS(suffix, size)                                                                                     \
    SSE_ROWS(PINSR##suffix, insert, .variant = (size), .element_size = (size)),                                        \
        SSE_ROWS(PEXTR##suffix, extract, .variant = (size), .element_size = (size))
#define BLOCK_ROWS(suffix, piece, size)                                                                                \
    ROW(VINSERTF##suffix, insert, .variant = (piece), .element_size = (size)),                                         \
        ROW(VINSERTI##suffix, insert, .variant = (piece), .element_size = (size)),                                     \
        ROW(VEXTRACTF##suffix, extract, .variant = (piece), .element_size = (size)),                                   \
        ROW(VEXTRACTI##suffix, extract, .variant = (piece), .element_size = (size))

const struct instruction_row vector_insert_rows[] = {
    ELEMENT_ROWS(B, 1),
    ELEMENT_ROWS(W, 2),
    ELEMENT_ROWS(D, 4),
    ELEMENT_ROWS(Q, 8),
    BLOCK_ROWS(128, 16, 8),
    BLOCK_ROWS(32X4, 16, 4),
    BLOCK_ROWS(64X2, 16, 8),
    BLOCK_ROWS(32X8, 32, 4),
    BLOCK_ROWS(64X4, 32, 8),
    SSE_ROWS(INSERTPS, insert_float, .element_size = 4),
    SSE_ROWS(EXTRACTPS, extract, .variant = 4, .element_size = 4),
    SSE_ROWS(MOVLPS, move_half, .variant = 0),
    SSE_ROWS(MOVLPD, move_half, .variant = 0),
    SSE_ROWS(MOVHPS, move_half, .variant = 8),
    SSE_ROWS(MOVHPD, move_half, .variant = 8),
    SSE_ROWS(MOVLHPS, move_half, .variant = 8),
    SSE_ROWS(MOVHLPS, move_high_to_low),
    {0},
};
