/* The command line, a word on each line, against a table with every type of option. */
#include "cli/frame/options.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

struct settings {
    bool flag;
    const char *text;
    string_list list;
    uint64_t count;
    double number, duration, pause;
    unsigned choice;
};

#define ROW(member, short_form, kind)                                                                                  \
    .name = #member, .letter = (short_form), .type = (kind), .field = offsetof(struct settings, member),               \
    .value = "PERCENT", .help = ""

static const char *const choices[] = {"auto", "timer", NULL};
static const struct command_option options[] = {
    {ROW(flag, 'f', OPTION_FLAG)},
    {ROW(text, 't', OPTION_TEXT)},
    {ROW(list, 'l', OPTION_LIST)},
    {ROW(count, 'c', OPTION_COUNT), .most = 1000},
    {ROW(number, 'n', OPTION_NUMBER), .most = 100},
    {ROW(duration, 'd', OPTION_DURATION)},
    {ROW(pause, 0, OPTION_MILLISECONDS), .most = 50},
    {ROW(choice, 0, OPTION_CHOICE), .choices = choices},
    {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = memory_zeroed(size + 1, 1);
    memcpy(text, bytes, size);
    AUTO_FREE char **words = memory_zeroed(size + 2, sizeof *words);
    size_t count = 0;
    for (char *rest = text; rest;)
        words[count++] = strsep(&rest, "\n");

    const struct command command = {.groups = {{.options = options}}, .runs_program = size % 2};
    struct settings settings = {0};
    string_list operands = {0};
    bool wants_help = false;
    if (fuzz_succeeded(options_parse(&command, words, &settings, &operands, &wants_help))) {
        REQUIRE(operands.count <= count && !operands.items[operands.count]);
        REQUIRE(settings.count <= 1000 && settings.choice < 2 && settings.duration >= 0);
        REQUIRE(settings.number >= 0 && settings.number <= 100 && settings.pause >= 0 && settings.pause <= 50);
    }
    VECTOR_DEINIT(&operands);
    options_release(&command, &settings);
    return 0;
}
