#include "collect/perf_script/scan.h"

const uint8_t scan_hex_digits[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
};

bool take_id(const char **text, int32_t *id)
{
    const char *next = *text;
    bool negative = take_text(&next, "-");
    uint64_t value;
    if (!take_decimal(&next, &value) || value > (negative ? 1 : INT32_MAX))
        return false;
    *id = negative ? -(int32_t)value : (int32_t)value;
    *text = next;
    return true;
}

struct piece piece_next_word(const char *text, const char *limit)
{
    while (text < limit && is_blank(*text))
        text++;
    struct piece word = {text, text};
    while (word.end < limit && !is_blank(*word.end))
        word.end++;
    return word;
}

struct piece piece_trim(struct piece piece)
{
    while (piece.start < piece.end && is_blank(*piece.start))
        piece.start++;
    while (piece.start < piece.end && is_blank(piece.end[-1]))
        piece.end--;
    return piece;
}

bool piece_is(struct piece piece, const char *text)
{
    return piece_length(piece) == strlen(text) && piece_ends_with(piece, text);
}

bool piece_ends_with(struct piece piece, const char *suffix)
{
    size_t length = strlen(suffix);
    return piece_length(piece) >= length && memcmp(piece.end - length, suffix, length) == 0;
}

bool piece_is_hex(struct piece piece, uint64_t *value)
{
    return take_hex(&piece.start, value) && piece.start == piece.end;
}

bool piece_is_decimal(struct piece piece, uint64_t *value)
{
    return take_decimal(&piece.start, value) && piece.start == piece.end;
}

const char *piece_intern(struct interner *strings, struct piece piece)
{
    size_t number = interner_add(strings, piece.start, piece_length(piece));
    return strings->entries.items[number].bytes;
}
