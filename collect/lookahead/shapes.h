/*
 * Decodes an instruction from an earlier one of the same shape: the same bytes up to its displacement and immediate.
 * A large program has only a few thousand shapes, and a copy is some twenty times as fast as the decoder.
 */
#pragma once

#include "collect/lookahead/operation.h"

enum {
    MOST_SHAPES = 12288,
    SHAPE_SLOT_BITS = 15
};

struct shape {
    uint64_t head; /* the bytes, under a 1 that marks their end */
    uint8_t displacement_size, immediate_size;
    bool is_signed;             /* the immediate */
    struct operation operation; /* with both 0. Its length is 0 if every instruction of the shape must be decoded. */
};

/* All zeros is empty. */
struct shapes {
    size_t count;
    uint16_t slots[1 << SHAPE_SLOT_BITS]; /* an index + 1, or 0 */
    struct shape items[MOST_SHAPES];
};

/* Gives just what operation_decode() would. */
bool shapes_decode(struct shapes *shapes, struct operation *operation, const uint8_t *bytes, size_t size);
/* Learns the commonest shapes from the recorder's own code, so that the first traces need not. */
void shapes_learn_common(struct shapes *shapes);
