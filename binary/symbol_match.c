#include "binary/symbol_match.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct byte_span symbol_stem(const char *name)
{
    static const char unique[] = ".__uniq.";
    size_t size = strcspn(name, ".<");
    while (text_starts_with(name + size, "..")) /* Rust's way to write :: */
        size += 2 + strcspn(name + size + 2, ".<");
    if (text_starts_with(name + size, unique))
        size += strlen(unique) + strcspn(name + size + strlen(unique), ".");
    return (struct byte_span){(const uint8_t *)name, size};
}

struct byte_span symbol_identifier(const char *symbol)
{
    struct byte_span last = {0};
    if (!text_starts_with(symbol, "_Z"))
        return last;
    const char *at = symbol + 2;
    bool is_nested = *at == 'N', is_internal = strstr(at, "_GLOBAL__N_");
    for (at += is_nested; is_nested || !last.size;) {
        size_t marks = strspn(at, "KL");
        is_internal |= memchr(at, 'L', marks) != NULL;
        if (!isdigit((unsigned char)at[marks]))
            break;
        char *start;
        size_t size = strtoul(at + marks, &start, 10);
        last = (struct byte_span){(const uint8_t *)start, strnlen(start, size)};
        at = start + last.size;
    }
    return is_internal ? last : (struct byte_span){0};
}

static bool is_variant(uint8_t digit)
{
    return digit == '1' || digit == '2' || digit == '4';
}

bool symbols_are_one_function(const char *first, const char *second)
{
    struct byte_span a = symbol_stem(first), b = symbol_stem(second);
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (a.bytes[i] != b.bytes[i] && !(i && text_starts_with(first, "_Z") && strchr("CD", first[i - 1]) &&
                                          is_variant(a.bytes[i]) && is_variant(b.bytes[i])))
            return false;
    return true;
}

bool symbol_has_name(const char *symbol, const char *name)
{
    struct byte_span identifier = symbol_identifier(symbol), stem = symbol_stem(name);
    return symbols_are_one_function(symbol, name) ||
           (stem.size && identifier.size == stem.size && memcmp(identifier.bytes, stem.bytes, stem.size) == 0);
}
