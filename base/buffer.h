/* Growable bytes, for writers: the counterpart of the cursor. All zeros is an empty buffer. */
#pragma once

#include "base/macros.h"

struct buffer {
    uint8_t *items;
    size_t count, capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_zeros(struct buffer *buffer, size_t size);
void buffer_u8(struct buffer *buffer, uint8_t value);
void buffer_u32(struct buffer *buffer, uint32_t value);
void buffer_u64(struct buffer *buffer, uint64_t value);
void buffer_uleb(struct buffer *buffer, uint64_t value);
/* With its NUL. */
void buffer_string(struct buffer *buffer, const char *text);
/* These two append no NUL. */
void buffer_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The content as a C string, valid until the next change. */
const char *buffer_as_string(struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);
