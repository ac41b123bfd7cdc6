/* For base/input.c: decoders that turn the bytes of one input into those of another. */
#pragma once

#include "base/input.h"

struct input_filter {
    /* Gives at least one byte, or none at the end. `room` is at least 4. */
    struct error *(*read)(struct input_filter *filter, uint8_t *bytes, size_t room, size_t *size);
    void (*release)(struct input_filter *filter); /* what it holds besides its own memory; may be NULL */
    struct input *source;
    bool cut;
};

/* Each gives a filter without a source, or NULL if the bytes do not start that way. */
struct input_filter *input_filter_decompress(struct byte_span start);
struct input_filter *input_filter_utf16(struct byte_span start);
