#define ZLIB_CONST
#include "base/buffer.h"
#include "base/input.h"
#include "tests/support/testing.h"

#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

typedef void packer(struct buffer *packed, const uint8_t *bytes, size_t size);

static void append_gzip(struct buffer *packed, const uint8_t *bytes, size_t size)
{
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, size);
    VECTOR_RESERVE(packed, stream.avail_out);
    stream.next_out = packed->items + packed->count;
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    packed->count += stream.total_out;
    deflateEnd(&stream);
}

static void append_zstd(struct buffer *packed, const uint8_t *bytes, size_t size)
{
    VECTOR_RESERVE(packed, ZSTD_compressBound(size));
    size_t result = ZSTD_compress(packed->items + packed->count, ZSTD_compressBound(size), bytes, size, 1);
    assert_false(ZSTD_isError(result));
    packed->count += result;
}

static packer *const packers[] = {append_gzip, append_zstd};

/* Several windows of lines, of which one is longer than a window. */
static struct buffer many_lines(void)
{
    struct buffer text = {0};
    uint64_t seed = 1;
    for (int line = 0; line < 5000; line++) {
        for (uint64_t left = line == 2500 ? 600000 : random_next(&seed) % 200; left; left--)
            buffer_u8(&text, (uint8_t)('a' + random_next(&seed) % 26));
        buffer_u8(&text, '\n');
    }
    return text;
}

/* Gives each line with a line feed after it. */
static struct error *read_text(const void *bytes, size_t size, struct buffer *text, bool *cut)
{
    struct input *input;
    TRY(input_open_memory("memory", bytes, size, &input));
    struct error *error = input_decode_text(input);
    char *line;
    size_t length;
    while (!error && !(error = input_line(input, &line, &length)) && line) {
        assert_int_equal(line[length], 0);
        buffer_append(text, line, length);
        buffer_u8(text, '\n');
    }
    *cut = input_was_cut(input);
    input_destroy(input);
    return error;
}

static void expect_text(const void *bytes, size_t size, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool cut = false;
    assert_ok(read_text(bytes, size, &text, &cut));
    assert_true(strcmp(buffer_as_string(&text), expected) == 0);
    assert_false(cut);
}
#define EXPECT_TEXT(literal, expected) expect_text(literal, sizeof(literal) - 1, expected)

static void expect_failure(const void *bytes, size_t size, const char *part)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool cut;
    assert_fails_with(read_text(bytes, size, &text, &cut), part);
}

static void line_ends_and_encodings(void **state)
{
    (void)state;
    EXPECT_TEXT("a\r\n\nb", "a\n\nb\n");
    EXPECT_TEXT("a\r\rb\r", "a\n\nb\n");
    EXPECT_TEXT("\xef\xbb\xbfxy\n", "xy\n");
    EXPECT_TEXT("\xff\xfex\0\xe9\0\xac\x20\x3d\xd8\0\xde\r\0\n\0", "x\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\n");
    EXPECT_TEXT("\xfe\xff\0x\xd8\x3d\xde\0\0y", "x\xf0\x9f\x98\x80y\n");
}

static void pairs_survive_the_edges_of_windows(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer wide = {0}, narrow = {0};
    buffer_text(&wide, "\xff\xfe");
    for (int i = 0; i < 200000; i++) {
        buffer_append(&wide, "\x3d\xd8\0\xde\n", 6);
        buffer_text(&narrow, "\xf0\x9f\x98\x80\n");
    }
    expect_text(wide.items, wide.count, buffer_as_string(&narrow));
}

static void compressed_members_join_up(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer text = many_lines();
    expect_text(text.items, text.count, buffer_as_string(&text));
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        CLEANUP(buffer_deinit) struct buffer packed = {0};
        packers[i](&packed, text.items, 1001);
        packers[i](&packed, text.items, 0);
        packers[i](&packed, text.items + 1001, text.count - 1001);
        expect_text(packed.items, packed.count, buffer_as_string(&text));
        buffer_text(&packed, "not a member");
        expect_failure(packed.items, packed.count, "cannot decompress");
    }
}

static void a_cut_stream_gives_its_start(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer text = many_lines();
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        CLEANUP(buffer_deinit) struct buffer packed = {0}, found = {0};
        packers[i](&packed, text.items, text.count);
        bool cut = false;
        assert_ok(read_text(packed.items, packed.count / 2, &found, &cut));
        assert_true(cut);
        assert_in_range(found.count, text.count / 4, text.count - 1);
        assert_memory_equal(found.items, text.items, found.count - 1);
        expect_failure(packed.items, 6, "cut short");
    }
}

static void limits_hold(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer zeros = {0}, packed = {0};
    buffer_zeros(&zeros, INPUT_LONGEST_LINE + 1);
    expect_failure(zeros.items, zeros.count, "line longer than 16 MiB");

    for (size_t size = 0; size <= INPUT_UNCHECKED_BYTES; size += zeros.count)
        append_zstd(&packed, zeros.items, zeros.count);
    struct input *input;
    assert_ok(input_open_memory("memory", packed.items, packed.count, &input));
    struct byte_span span;
    struct error *error;
    while (!(error = input_peek(input, 1, &span)) && span.size)
        input_advance(input, span.size);
    assert_fails_with(error, "1000 times");
    input_destroy(input);
}

static void a_pipe_is_read_as_it_fills(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "first", 5), 5);
    AUTO_FREE char *path = string_format("/dev/fd/%d", ends[0]);
    struct input *input;
    assert_ok(input_open(path, &input));
    input_advance(input, 2);
    assert_int_equal(write(ends[1], "second", 6), 6);
    close(ends[1]);
    struct byte_span span;
    assert_ok(input_peek(input, SIZE_MAX, &span));
    assert_int_equal(span.size, 9);
    assert_memory_equal(span.bytes, "rstsecond", 9);
    input_destroy(input);
    close(ends[0]);
}

static void unusable_paths_say_why(void **state)
{
    (void)state;
    struct input *input;
    assert_fails_with(input_open("/", &input), "is a directory");
    assert_fails_with(input_open("/dev/null", &input), "is empty");
    assert_fails_with(input_open("/no/such/file", &input), "cannot open /no/such/file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_ends_and_encodings),
        cmocka_unit_test(pairs_survive_the_edges_of_windows),
        cmocka_unit_test(compressed_members_join_up),
        cmocka_unit_test(a_cut_stream_gives_its_start),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(a_pipe_is_read_as_it_fills),
        cmocka_unit_test(unusable_paths_say_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
