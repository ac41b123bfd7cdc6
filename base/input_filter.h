/* Decoders that turn the bytes of one input into those of another. */
#pragma once

#include "base/input.h"

struct input_filter {
    /* Gives at least one byte, or none at the end. `room` is at least 4. */
    struct error *(*read)(struct input_filter *filter, uint8_t *bytes, size_t room, size_t *size);
    void (*release)(struct input_filter *filter); /* what it holds besides its own memory; may be NULL */
    struct input *source;
    bool borrows_source;
    bool cut;
};

/* An input that reads from a filter with a source, and takes the filter over. It must give at least one byte. */
MUST_USE struct error *input_open_filter(struct input_filter *filter, struct input **input);

/* Each gives a filter without a source, or NULL if the bytes do not start that way. */
struct input_filter *input_filter_decompress(struct byte_span start);
struct input_filter *input_filter_utf16(struct byte_span start);
