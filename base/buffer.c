#include "base/buffer.h"

#include "base/vector.h"

#include <stdio.h>
#include <string.h>

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    VECTOR_RESERVE(buffer, size);
    memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
}

void buffer_zeros(struct buffer *buffer, size_t size)
{
    VECTOR_RESERVE(buffer, size);
    memset(buffer->items + buffer->count, 0, size);
    buffer->count += size;
}

void buffer_u8(struct buffer *buffer, uint8_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u32(struct buffer *buffer, uint32_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_u64(struct buffer *buffer, uint64_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_uleb(struct buffer *buffer, uint64_t value)
{
    VECTOR_RESERVE(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        buffer->items[buffer->count++] = (uint8_t)(value | 0x80);
    buffer->items[buffer->count++] = (uint8_t)value;
}

void buffer_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text) + 1);
}

void buffer_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t needed = 128;;) {
        VECTOR_RESERVE(buffer, needed);
        size_t room = buffer->capacity - buffer->count;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer->items + buffer->count, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            memory_exhausted();
        if ((size_t)length < room) {
            buffer->count += (size_t)length;
            return;
        }
        needed = (size_t)length + 1;
    }
}

const char *buffer_as_string(struct buffer *buffer)
{
    VECTOR_RESERVE(buffer, 1);
    buffer->items[buffer->count] = 0;
    return (const char *)buffer->items;
}

void buffer_deinit(struct buffer *buffer)
{
    VECTOR_DEINIT(buffer);
}
