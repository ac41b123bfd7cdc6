/* UTF-16, as Windows shells write redirected output, to UTF-8. */
#include "base/input_filter.h"

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    UNITS_TO_JUDGE = 32,
};

struct utf16 {
    struct input_filter filter;
    bool big_endian;
};

static uint32_t unit_at(const uint8_t *bytes, bool big_endian)
{
    return (uint32_t)bytes[big_endian] | (uint32_t)bytes[!big_endian] << 8;
}

/* Returns how many bytes the character takes. */
static size_t decode(const uint8_t *bytes, size_t size, bool big_endian, uint32_t *code)
{
    *code = unit_at(bytes, big_endian);
    if (*code < 0xd800 || *code > 0xdfff)
        return 2;
    uint32_t low = size >= 4 ? unit_at(bytes + 2, big_endian) : 0;
    bool paired = *code < 0xdc00 && low >= 0xdc00 && low <= 0xdfff;
    *code = paired ? 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff)) : REPLACEMENT_CHARACTER;
    return paired ? 4 : 2;
}

static size_t encode(uint32_t code, uint8_t *bytes)
{
    static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
    bytes[0] = (uint8_t)(lead[size] | code);
    return size;
}

static struct error *transcode(struct input_filter *filter, uint8_t *bytes, size_t room, size_t *size)
{
    struct byte_span span;
    TRY(input_peek(filter->source, 4, &span));
    /* A pair must not be split, so the last unit waits for more unless the input ends. */
    size_t needed = span.size < 4 ? 2 : 4, used = 0;
    for (*size = 0; span.size - used >= needed && room - *size >= 4;) {
        uint32_t code;
        used += decode(span.bytes + used, span.size - used, ((struct utf16 *)filter)->big_endian, &code);
        *size += encode(code, bytes + *size);
    }
    input_advance(filter->source, used);
    filter->cut = span.size == 1;
    return NULL;
}

static bool looks_like_utf16(struct byte_span start, bool big_endian)
{
    if (start.size >= 2 && unit_at(start.bytes, big_endian) == 0xfeff)
        return true;
    size_t units = MIN_OF(start.size / 2, UNITS_TO_JUDGE), ascii = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t unit = unit_at(start.bytes + 2 * i, big_endian);
        if (unit < '\t')
            return false;
        ascii += unit < 0x7f;
    }
    return units >= 2 && 2 * ascii > units;
}

struct input_filter *input_filter_utf16(struct byte_span start)
{
    bool big_endian = looks_like_utf16(start, true);
    if (!big_endian && !looks_like_utf16(start, false))
        return NULL;
    struct utf16 *self = NEW(struct utf16);
    *self = (struct utf16){.filter.read = transcode, .big_endian = big_endian};
    return &self->filter;
}
