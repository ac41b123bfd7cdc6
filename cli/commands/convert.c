
#include "cli/shared/converter.h"

static int run(void *settings, string_list inputs)
{
    TRY_USAGE(inputs.count ? converter_check(settings) : error_new("no recording is named"));
    struct error *error = converter_check_output(settings, inputs);
    return command_end(error ? error : converter_run(settings, inputs), NULL);
}

const struct command convert_command = {
    .name = "convert",
    .summary = "Turn recordings into a profile for the compiler",
    .usage = "[OPTION]... -o OUT INPUT...",
    .description = "Turns recordings into a profile for the compiler. An input is perf.data, 'perf script' text or a "
                   "counts file, and - is "
                   "standard input. Several inputs add up. If anything fails, the old output stays as it was.",
    .examples = "hotfeed convert -o app.prof perf.data\n"
                "hotfeed convert --binary build/app --format text -o app.txt perf.script",
    .groups = {{"Options", converter_options, 0},
               {NULL, converter_event_options, 0},
               {"The file", file_options, offsetof(struct converter_settings, file)}},
    .settings_size = sizeof(struct converter_settings),
    .run = run,
};
