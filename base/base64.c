#include "base/base64.h"

#include <string.h>

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(const uint8_t *bytes, size_t size, struct buffer *text)
{
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            buffer_u8(text, (uint8_t)(at + i <= size ? ALPHABET[group >> (18 - 6 * i) & 63] : '='));
    }
}

bool base64_decode(const char *text, struct buffer *bytes)
{
    size_t length = strspn(text, ALPHABET), padding = strspn(text + length, "=");
    if (text[length + padding] || padding > 2 || (length + padding) % 4)
        return false;
    uint32_t group = 0;
    for (size_t i = 0; i < length; i++) {
        group = group << 6 | (uint32_t)(strchr(ALPHABET, text[i]) - ALPHABET);
        if (i % 4)
            buffer_u8(bytes, (uint8_t)(group >> (6 - 2 * (i % 4))));
    }
    return true;
}
