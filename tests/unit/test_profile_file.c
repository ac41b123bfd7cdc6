#include "emit/profile/llvm_extbinary.h"
#include "emit/profile/profile_file.h"
#include "tests/support/testing.h"

#include <string.h>

static const enum profile_format formats[] = {FORMAT_TEXT, FORMAT_EXTBINARY};

static struct error *read_bytes(const void *bytes, size_t size, struct profile *profile, enum profile_format *format)
{
    struct input *input = NULL;
    TRY(input_open_memory("memory", bytes, size, &input));
    struct error *error = profile_file_read(input, profile, format);
    input_destroy(input);
    return error;
}

static struct error *try_reading(const void *bytes, size_t size)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    return read_bytes(bytes, size, &profile, NULL);
}

static struct buffer written(const struct profile *profile, enum profile_format format)
{
    struct buffer bytes = {0};
    assert_ok(profile_file_write(profile, &(struct profile_file_options){.format = format}, &bytes));
    return bytes;
}

static void assert_text(const struct profile *profile, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = written(profile, FORMAT_TEXT);
    assert_string_equal(buffer_as_string(&text), expected);
}

static const char *random_name(uint64_t *seed)
{
    static const char *const names[] = {"main", "f", "g.__uniq.7", "a::b<int, 2>", "123456", "-[View draw:]"};
    return names[random_next(seed) % COUNT_OF(names)];
}

static uint64_t random_count(uint64_t *seed)
{
    uint64_t shift = random_next(seed) % 64;
    return random_next(seed) >> shift;
}

static void fill_function(struct profile *profile, struct function_profile *function, uint64_t *seed, int depth)
{
    function->total = random_count(seed);
    for (uint64_t left = 1 + random_next(seed) % 5; left; left--) {
        struct location at = {.offset = (uint16_t)random_count(seed)};
        at.discriminator = (uint32_t)random_count(seed);
        struct profile_line *line = profile_line(function, at);
        line->count = random_count(seed);
        while (random_next(seed) % 2) {
            struct call_target *target = profile_target(profile, line, random_name(seed));
            target->count = random_count(seed);
        }
        while (depth < 3 && random_next(seed) % 4 == 0)
            fill_function(profile, profile_inlined(profile, function, at, random_name(seed)), seed, depth + 1);
    }
}

static void fill_profile(struct profile *profile, uint64_t seed)
{
    for (int i = 0; i < 4; i++) {
        struct function_profile *function = profile_function(profile, random_name(&seed));
        function->head = random_count(&seed);
        fill_function(profile, function, &seed, 0);
    }
}

static void reading_gives_back_what_was_written(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0}, copy = {0};
        fill_profile(&profile, seed);
        enum profile_format format = formats[seed % 2], found = formats[1 - seed % 2];
        CLEANUP(buffer_deinit) struct buffer bytes = written(&profile, format);
        assert_ok(read_bytes(bytes.items, bytes.count, &copy, &found));
        assert_int_equal(found, format);
        CLEANUP(buffer_deinit) struct buffer text = written(&profile, FORMAT_TEXT);
        assert_text(&copy, buffer_as_string(&text));
    }
}

static void adding_scales_rounds_and_saturates(void **state)
{
    (void)state;
    static const char text[] = "f:18446744073709551615:3\n 1: 5 g:1\n 2: g:7\n  0: 7\n";
    CLEANUP(profile_deinit) struct profile other = {0}, sum = {0};
    assert_ok(read_bytes(text, strlen(text), &other, NULL));
    VECTOR_PUSH(&other.symbols, interner_string(&other.names, "unsampled"));
    profile_add(&sum, &other, 1);
    assert_text(&sum, text);
    profile_add(&sum, &other, 0.5);
    assert_text(&sum, "f:18446744073709551615:5\n 1: 8 g:2\n 2: g:11\n  0: 11\n");
    assert_int_equal(sum.symbols.count, 1);
    assert_int_equal(profile_total(&sum), UINT64_MAX);
    assert_non_null(profile_find(&sum, "f"));
    assert_null(profile_find(&sum, "g"));
}

static bool is_detected(const char *text)
{
    struct input *input = NULL;
    bool is_profile = false;
    assert_ok(input_open_memory("memory", text, strlen(text), &input));
    assert_ok(profile_file_detect(input, &is_profile));
    input_destroy(input);
    return is_profile;
}

static void only_profiles_are_detected(void **state)
{
    (void)state;
    assert_true(is_detected("main:1:1"));
    assert_true(is_detected("\xef\xbb\xbf# comment\r\n\r\nmain:9:1\r\n 1.2: 9 f:9\r\n"));
    assert_false(is_detected("PERFILE2:1:1\n"));
    assert_false(is_detected("# only a comment\n"));
    assert_false(is_detected("main;a.c:1:2 5\n"));
    assert_false(is_detected("app 12 34.5678: 1000 cycles:u: 401000 main (/app)\n"));
    assert_false(is_detected("  401000 0x401000/0x401010/P/-/-/0\n"));
    assert_false(is_detected("started at 10:22:33\napp 12 34.5678: 1000 cycles:u: 401000\n"));
    assert_false(is_detected("started at 10:22:33\n 34.5678: 1000 cycles:u: 401000\n"));
}

static void bad_text_names_its_line(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "\t2: 5", " 65536: 5", " -1: 5", " 2.4294967296: 5", " 2: 18446744073709551616", " 2: 5 f", " 2: f",
        " 2:",    "g:1",       ":1:1",   " !Unknown",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        AUTO_FREE char *text = string_format("main:9:1\n 1: 9\n%s\n", lines[i]);
        assert_fails_with(try_reading(text, strlen(text)), "memory, line 3");
    }
}

static void text_refuses_a_name_that_would_read_back_wrongly(void **state)
{
    (void)state;
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    profile_function(&profile, "f:1:1\ng");
    assert_fails_with(profile_file_write(&profile, &(struct profile_file_options){.format = FORMAT_TEXT}, &bytes),
                      "cannot hold");
}

static void assert_text_refuses(const struct profile *profile, const char *message)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    assert_fails_with(profile_file_write(profile, &(struct profile_file_options){.format = FORMAT_TEXT}, &bytes),
                      message);
}

static void text_refuses_a_name_that_looks_like_syntax_or_another_format(void **state)
{
    (void)state;
    static const char *const callees[] = {"12 f", "f:12 g", "\tf", "f\r"};
    for (size_t i = 0; i < COUNT_OF(callees); i++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        profile_inlined(&profile, profile_function(&profile, "main"), (struct location){0}, callees[i]);
        assert_text_refuses(&profile, "cannot hold");
    }
    static const char *const firsts[] = {"\xef\xbb\xbfmain", "\xff\xfemain", "\x1f\x8b\x08main", "PERFILE2"};
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        profile_function(&profile, firsts[i]);
        assert_text_refuses(&profile, "cannot start");
    }
}

static void depth_is_bounded(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        struct function_profile *function = profile_function(&profile, "f");
        for (int depth = 0; depth < PROFILE_MOST_INLINE_DEPTH; depth++)
            function = profile_inlined(&profile, function, (struct location){0}, "f");
        CLEANUP(buffer_deinit) struct buffer deepest = written(&profile, formats[i]);
        assert_ok(try_reading(deepest.items, deepest.count));
        profile_inlined(&profile, function, (struct location){0}, "f");
        CLEANUP(buffer_deinit) struct buffer too_deep = written(&profile, formats[i]);
        assert_fails_with(try_reading(too_deep.items, too_deep.count), "memory");
    }
}

static void every_cut_of_extbinary_is_an_error(void **state)
{
    (void)state;
    CLEANUP(profile_deinit) struct profile profile = {0};
    fill_profile(&profile, 1);
    CLEANUP(buffer_deinit) struct buffer bytes = written(&profile, FORMAT_EXTBINARY);
    for (size_t size = 1; size < bytes.count; size++)
        assert_fails_with(try_reading(bytes.items, size), "memory");
}

static void a_compressed_section_cannot_claim_any_size(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    buffer_uleb(&bytes, EXTBINARY_MAGIC);
    buffer_uleb(&bytes, EXTBINARY_VERSION);
    buffer_u64(&bytes, 1);
    struct extbinary_section section = {.type = EXTBINARY_NAMES, .common_flags = EXTBINARY_COMPRESSED, .size = 16};
    section.offset = bytes.count + sizeof section;
    buffer_append(&bytes, &section, sizeof section);
    buffer_uleb(&bytes, UINT64_C(1) << 50);
    buffer_zeros(&bytes, section.size);
    assert_fails_with(try_reading(bytes.items, bytes.count), "too large");
}

static void damage_gives_an_error_or_a_profile_that_can_be_written(void **state)
{
    (void)state;
    size_t refused = 0;
    for (uint64_t round = 1, seed = 1; round <= 2000; round++) {
        CLEANUP(profile_deinit) struct profile profile = {0}, damaged = {0};
        fill_profile(&profile, round);
        CLEANUP(buffer_deinit) struct buffer bytes = written(&profile, formats[round % 2]);
        size_t place = random_next(&seed) % bytes.count;
        bytes.items[place] = (uint8_t)random_next(&seed);
        struct error *error = read_bytes(bytes.items, bytes.count, &damaged, NULL);
        if (error) {
            refused++;
            error_destroy(error);
            continue;
        }
        CLEANUP(buffer_deinit) struct buffer again = written(&damaged, FORMAT_EXTBINARY);
        assert_ok(try_reading(again.items, again.count));
    }
    assert_in_range(refused, 200, 1800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_gives_back_what_was_written),
        cmocka_unit_test(adding_scales_rounds_and_saturates),
        cmocka_unit_test(only_profiles_are_detected),
        cmocka_unit_test(bad_text_names_its_line),
        cmocka_unit_test(text_refuses_a_name_that_would_read_back_wrongly),
        cmocka_unit_test(text_refuses_a_name_that_looks_like_syntax_or_another_format),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(every_cut_of_extbinary_is_an_error),
        cmocka_unit_test(a_compressed_section_cannot_claim_any_size),
        cmocka_unit_test(damage_gives_an_error_or_a_profile_that_can_be_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
