#include "cli/frame/options.h"
#include "tests/support/testing.h"

struct settings {
    bool quiet;
    const char *output;
    string_list events;
    uint64_t count;
    double share, duration;
    unsigned colour;
};

struct parsed {
    string_list operands;
    bool wants_help;
    struct settings settings; /* not first, so that the group's offset counts */
};

#define ROW(field, letter, type, ...) {#field, letter, type, offsetof(struct settings, field), __VA_ARGS__}
static const char *const colours[] = {"red", "green", "blue", NULL};
static const struct command_option options[] = {
    ROW(quiet, 'q', OPTION_FLAG, .help = ""),
    ROW(output, 'o', OPTION_TEXT, .value = "FILE", .help = ""),
    ROW(events, 'e', OPTION_LIST, .value = "EVENT", .help = ""),
    ROW(count, 'c', OPTION_COUNT, .value = "N", .help = "", .least = 1),
    ROW(share, 0, OPTION_NUMBER, .value = "PERCENT", .help = "", .most = 100),
    ROW(duration, 0, OPTION_DURATION, .value = "SECONDS", .help = ""),
    ROW(colour, 0, OPTION_CHOICE, .value = "COLOUR", .help = "", .choices = colours),
    {0},
};
static const struct command plain = {.groups = {{"", options, offsetof(struct parsed, settings)}}};
static const struct command runner = {.groups = {{"", options, offsetof(struct parsed, settings)}},
                                      .runs_program = true};

static void parsed_deinit(struct parsed *parsed)
{
    options_release(&plain, parsed);
    VECTOR_DEINIT(&parsed->operands);
}

#define PARSE(command, parsed, ...)                                                                                    \
    options_parse(command, (char *[]){__VA_ARGS__, NULL}, parsed, &(parsed)->operands, &(parsed)->wants_help)

static void every_form_of_value(void **state)
{
    (void)state;
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    assert_ok(PARSE(&plain, &parsed, "-", "-qofile", "-e", "a", "--events=b=c", "--count", "12", "--share=2.5%",
                    "--duration", "2m", "--colour=blue", "--", "-q"));
    assert_true(parsed.settings.quiet);
    assert_string_equal(parsed.settings.output, "file");
    assert_int_equal(parsed.settings.events.count, 2);
    assert_string_equal(parsed.settings.events.items[1], "b=c");
    assert_int_equal(parsed.settings.count, 12);
    assert_true(parsed.settings.share == 2.5 && parsed.settings.duration == 120);
    assert_int_equal(parsed.settings.colour, 2);
    assert_int_equal(parsed.operands.count, 2);
    assert_string_equal(parsed.operands.items[0], "-");
    assert_string_equal(parsed.operands.items[1], "-q");
    assert_null(parsed.operands.items[2]);
}

static void a_program_keeps_its_own_options(void **state)
{
    (void)state;
    CLEANUP(parsed_deinit) struct parsed parsed = {0}, other = {0};
    assert_ok(PARSE(&runner, &parsed, "-c1", "./app", "--help", "--", "-q"));
    assert_int_equal(parsed.operands.count, 4);
    assert_false(parsed.wants_help || parsed.settings.quiet);
    assert_ok(PARSE(&plain, &other, "input", "--help", "--unknown"));
    assert_true(other.wants_help);
}

static void wrong_usage_is_explained(void **state)
{
    (void)state;
    static char *const cases[][3] = {
        {"--out", "x", "unknown option --out"},
        {"-qz", NULL, "unknown option -z in -qz"},
        {"--quiet=yes", NULL, "--quiet: takes no value"},
        {"-o", NULL, "-o: needs a value (FILE)"},
        {"-o", "--", "needs a value"},
        {"--output=", "x", "needs a value"},
        {"-c", "-1", "takes a whole number"},
        {"-c", "18446744073709551616", "takes a whole number"},
        {"-c", "0", "must be at least 1"},
        {"--share", "101", "must be from 0 to 100"},
        {"--share", "nan", "takes a number"},
        {"--duration", "5%", "such as 500ms"},
        {"--colour", "re", "takes red, green or blue"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(parsed_deinit) struct parsed parsed = {0};
        assert_fails_with(PARSE(&plain, &parsed, cases[i][0], cases[i][1]), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_value),
        cmocka_unit_test(a_program_keeps_its_own_options),
        cmocka_unit_test(wrong_usage_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
