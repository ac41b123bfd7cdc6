#include "base/cursor.h"

/* Returns the bits, and in *width how many were stored. */
static uint64_t read_leb(struct cursor *cursor, unsigned *width)
{
    uint64_t value = 0;
    for (*width = 7; *width <= 70; *width += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << (*width - 7);
        if (!(byte & 0x80))
            return cursor->failed ? 0 : value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Lengths vary at random, so up to four bytes are read without a branch. */
uint64_t cursor_uleb(struct cursor *cursor)
{
    uint32_t word = UINT32_MAX;
    if (!cursor->failed && cursor_left(cursor) >= sizeof word)
        memcpy(&word, cursor->bytes + cursor->position, sizeof word);
    uint32_t ends = ~word & 0x80808080;
    unsigned width;
    if (!ends)
        return read_leb(cursor, &width);
    cursor->position += (size_t)__builtin_ctz(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    return (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000) | (word >> 3 & 0xfe00000);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    unsigned width;
    uint64_t value = read_leb(cursor, &width);
    if (width < 64 && (value >> (width - 1)))
        value |= UINT64_MAX << width;
    return (int64_t)value;
}

const char *cursor_string(struct cursor *cursor)
{
    size_t length = strnlen((const char *)cursor->bytes + cursor->position, cursor_left(cursor));
    const char *text = cursor_take(cursor, length + 1);
    return text ? text : "";
}

void cursor_seek(struct cursor *cursor, uint64_t position)
{
    if (position > cursor->size || cursor->failed)
        cursor_fail(cursor);
    else
        cursor->position = position;
}

struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    struct cursor slice = *cursor;
    if (!cursor_take(cursor, size))
        return *cursor;
    slice.size = cursor->position;
    return slice;
}

struct error *cursor_check(const struct cursor *cursor, const char *what)
{
    return cursor->failed ? error_new("%s is damaged or cut short at byte %zu", what, cursor->failed_at) : NULL;
}
