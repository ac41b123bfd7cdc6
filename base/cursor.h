/*
 * Bounds-checked reading of little-endian bytes. A read past the end gives zeros and marks the cursor as failed, so a
 * parser reads a whole structure and then calls cursor_check() once. Loops must test `failed` or cursor_left().
 */
#pragma once

#include "base/error.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "hotfeed runs on little-endian machines only");

struct cursor {
    const uint8_t *bytes;
    size_t size, position;
    bool failed;
    size_t failed_at;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.bytes = bytes ? bytes : (const void *)"", .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->size - cursor->position;
}

/* Also for a parser that finds a value impossible. */
static inline void cursor_fail(struct cursor *cursor)
{
    if (!cursor->failed)
        cursor->failed_at = cursor->position;
    cursor->failed = true;
    cursor->position = cursor->size;
}

/* The next `size` bytes, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->position += size;
    return cursor->bytes + cursor->position - size;
}

static inline const void *cursor_take_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
    return cursor_take(cursor, multiply_saturating(count, item_size));
}

/* An unsigned integer of at most 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const void *bytes = cursor_take(cursor, size <= sizeof value ? size : UINT64_MAX);
    if (bytes && size <= sizeof value)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);
/* A NUL-terminated string in place, or "". */
const char *cursor_string(struct cursor *cursor);
void cursor_seek(struct cursor *cursor, uint64_t position);
/* Takes the next `size` bytes as a cursor of their own, which reports positions in the whole. */
struct cursor cursor_slice(struct cursor *cursor, uint64_t size);
/* NULL, or an error that names `what` and the position of the first failed read. */
MUST_USE struct error *cursor_check(const struct cursor *cursor, const char *what);
