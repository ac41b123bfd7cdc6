/* Scanning NUL-terminated lines. Each take_ function moves *text past what it read, or fails and leaves it. */
#pragma once

#include "base/interner.h"

#include <string.h>

/* A part of a line. */
struct piece {
    const char *start, *end;
};

/* A hex digit's value plus one, and 0 for other characters. */
extern const uint8_t scan_hex_digits[256];

static inline size_t piece_length(struct piece piece)
{
    return (size_t)(piece.end - piece.start);
}

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline const char *skip_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

static inline bool take_text(const char **text, const char *expected)
{
    const char *next = *text;
    for (; *expected; expected++, next++)
        if (*next != *expected)
            return false;
    *text = next;
    return true;
}

static inline bool take_hex(const char **text, uint64_t *value)
{
    const char *next = *text;
    uint64_t result = 0;
    for (uint64_t digit; (digit = scan_hex_digits[(uint8_t)*next]); next++)
        result = (result << 4) + digit - 1;
    if (next == *text || next - *text > 16)
        return false;
    *text = next;
    *value = result;
    return true;
}

static inline bool take_decimal(const char **text, uint64_t *value)
{
    const char *next = *text;
    uint64_t result = 0;
    for (; is_digit(*next); next++)
        result = result * 10 + (uint64_t)(*next - '0');
    if (next == *text || next - *text > 19)
        return false;
    *text = next;
    *value = result;
    return true;
}

/* A process or thread ID, which may be -1. */
bool take_id(const char **text, int32_t *id);
/* The next run of characters before `limit` that are not blanks; empty if there is none. */
struct piece piece_next_word(const char *text, const char *limit);
struct piece piece_trim(struct piece piece);
bool piece_is(struct piece piece, const char *text);
bool piece_ends_with(struct piece piece, const char *suffix);
bool piece_is_hex(struct piece piece, uint64_t *value);
bool piece_is_decimal(struct piece piece, uint64_t *value);
const char *piece_intern(struct interner *strings, struct piece piece);
