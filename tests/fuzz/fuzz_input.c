/* The input layer: decompression, UTF-16 and lines. Compressing an input must not change its lines. */
#include "tests/fuzz/fuzzing.h"

#include <string.h>
#include <zstd.h>

static bool append_lines(struct input *input, struct buffer *lines)
{
    char *line = NULL;
    size_t length = 0;
    while (fuzz_succeeded(input_line(input, &line, &length))) {
        if (!line)
            return true;
        REQUIRE(line[length] == '\0');
        buffer_u64(lines, length);
        buffer_append(lines, line, length);
    }
    return false;
}

static bool read_lines(const void *bytes, size_t size, struct buffer *lines)
{
    struct input *input = NULL;
    bool was_read = fuzz_succeeded(input_open_memory("input", bytes, size, &input)) &&
                    fuzz_succeeded(input_decode_text(input)) && append_lines(input, lines);
    input_destroy(input);
    return was_read;
}

/* gzip, zstd, or one of zstd's skippable frames. */
static bool may_be_compressed(const uint8_t *bytes)
{
    return bytes[0] == 0x1f || bytes[0] == 0x28 || bytes[0] >> 4 == 5;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer lines = {0}, unpacked = {0};
    if (!read_lines(bytes, size, &lines) || may_be_compressed(bytes))
        return 0;
    AUTO_FREE void *packed = memory_zeroed(ZSTD_compressBound(size), 1);
    size_t packed_size = ZSTD_compress(packed, ZSTD_compressBound(size), bytes, size, 1);
    REQUIRE(read_lines(packed, packed_size, &unpacked));
    REQUIRE(lines.count == unpacked.count && (!lines.count || memcmp(lines.items, unpacked.items, lines.count) == 0));
    return 0;
}
