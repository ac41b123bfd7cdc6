#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct short_text text_of_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text result = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

struct short_text text_of_share(double share)
{
    if (share > 0 && share < 0.0005)
        return (struct short_text){"<0.1%"};
    if (share < 1 && share >= 0.9995)
        return (struct short_text){">99.9%"};
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.1f%%", share * 100);
    return result;
}

bool text_to_seconds(const char *text, double *seconds)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"us", 1e-6}, {"ms", 0.001}, {"s", 1},         {"m", 60},
                 {"h", 3600},  {"d", 86400},  {"w", 7 * 86400}, {"y", 365 * 86400}};
    double sum = 0;
    do {
        char *end;
        double amount = strtod(text, &end);
        size_t unit = 0;
        while (unit < COUNT_OF(units) && !text_starts_with(end, units[unit].suffix))
            unit++;
        if (end == text || !strspn(text, "0123456789.") || unit == COUNT_OF(units))
            return false;
        sum += amount * units[unit].seconds;
        text = end + strlen(units[unit].suffix);
    } while (*text);
    *seconds = sum;
    return true;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int text_compare_at(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

size_t text_character_length(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return bytes[0] ? 1 : 0;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    return overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

void text_append_printable(struct buffer *buffer, const char *text)
{
    const char *pending = text;
    while (*text) {
        const uint8_t *bytes = (const uint8_t *)text;
        size_t length = text_character_length(text);
        bool control = bytes[0] < 0x20 || bytes[0] == 0x7f || (length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0);
        if (length == 0 || control) {
            buffer_append(buffer, pending, (size_t)(text - pending));
            buffer_format(buffer, "\\x%02x", bytes[0]);
            length = 1;
            pending = text + 1;
        }
        text += length;
    }
    buffer_append(buffer, pending, (size_t)(text - pending));
}

void text_append_shell_word(struct buffer *buffer, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
    if (*text && text[strspn(text, plain)] == 0) {
        buffer_text(buffer, text);
        return;
    }
    buffer_u8(buffer, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_text(buffer, "'\\''");
        else
            buffer_append(buffer, text, 1);
    }
    buffer_u8(buffer, '\'');
}

bool text_split_words(const char *text, string_vector *words)
{
    static const char blanks[] = " \t\r\n";
    CLEANUP(buffer_deinit) struct buffer word = {0};
    while (*(text += strspn(text, blanks))) {
        char quote = 0;
        for (word.count = 0; *text && (quote || !strchr(blanks, *text)); text++) {
            if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\$`", text[1]))))
                buffer_u8(&word, (uint8_t)*++text);
            else if (*text == quote)
                quote = 0;
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            else
                buffer_u8(&word, (uint8_t)*text);
        }
        if (quote)
            return false;
        VECTOR_PUSH(words, string_copy(buffer_as_string(&word)));
    }
    return true;
}

bool text_is_plain_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+,:@%=~";
    while (*(text += strspn(text, plain))) {
        size_t length = text_character_length(text);
        if (length < 2)
            return false;
        text += length;
    }
    return true;
}

void text_append_line(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    text_append_printable(buffer, text);
    buffer_u8(buffer, '\n');
}

int text_hex_byte(const char *text)
{
    if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
        return -1;
    return (int)strtol((char[]){text[0], text[1], 0}, NULL, 16);
}

void text_unescape_url(char *text)
{
    char *end = text;
    for (; *text; text++) {
        int escaped = *text == '%' ? text_hex_byte(text + 1) : 0;
        *end++ = (char)(escaped > 0 ? escaped : *text);
        text += escaped > 0 ? 2 : 0;
    }
    *end = 0;
}

const char *text_or_empty(const char *text)
{
    return text ? text : "";
}

int text_compare(const char *a, const char *b)
{
    return strcmp(text_or_empty(a), text_or_empty(b));
}
