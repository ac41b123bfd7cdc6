#include "base/build_id.h"

#include "base/text.h"

#include <string.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MIN_OF(size, BUILD_ID_MOST_BYTES)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
    const struct build_id *shorter = a->size < b->size ? a : b, *longer = shorter == a ? b : a;
    if (shorter->size == 0 || memcmp(a->bytes, b->bytes, shorter->size) != 0)
        return false;
    if (shorter->size == longer->size || shorter->size == BUILD_ID_PERF_BYTES)
        return true;
    for (size_t i = shorter->size; i < longer->size; i++)
        if (longer->bytes[i])
            return false;
    return longer->size == BUILD_ID_PERF_BYTES;
}

struct build_id_text build_id_format(const struct build_id *id)
{
    struct build_id_text result = {0};
    for (size_t i = 0; i < id->size; i++) {
        result.text[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
        result.text[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
    }
    return result;
}

struct build_id build_id_take(const char **text)
{
    struct build_id id = {0};
    for (int byte; id.size < BUILD_ID_MOST_BYTES && (byte = text_hex_byte(*text)) >= 0; *text += 2)
        id.bytes[id.size++] = (uint8_t)byte;
    return id;
}
