/* What each architecture's decoder provides to instruction.c. */
#pragma once

#include "binary/code/instruction.h"

/* The first member of an architecture's own state. */
struct decoder {
    struct instruction (*decode)(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address);
    bool (*print)(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address, bool intel_syntax,
                  struct buffer *text);
    /* May be NULL. */
    bool (*effect)(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                   struct counting_effect *effect);
    void (*release)(struct decoder *decoder); /* what it holds besides its own memory; may be NULL */
};

MUST_USE struct error *aarch64_decoder_create(struct decoder **decoder);
MUST_USE struct error *x86_decoder_create(bool is_64_bit, struct decoder **decoder);
