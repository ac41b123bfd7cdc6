/* hotfeed inspect: what a recording or a profile holds. */
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "emit/overview/profile_overview.h"
#include "emit/overview/recording_overview.h"
#include "load/counts_input.h"
#include "load/inputs.h"

#include <stdio.h>

struct inspect_settings {
    bool json;
};

static struct error *describe_profile(struct input *input, bool as_json, struct buffer *text)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    enum profile_format format;
    TRY(profile_file_read(input, &profile, &format));
    profile_overview_write(&profile, format, as_json, text);
    return NULL;
}

static struct error *describe_recording(struct input *input, bool as_json, struct warnings *warnings,
                                        struct buffer *text)
{
    bool is_counts;
    TRY(counts_input_detect(input, &is_counts));
    if (is_counts)
        return counts_input_describe(input, as_json, text);
    struct recording *recording;
    TRY(recording_open(input, warnings, &recording));
    CLEANUP(counts_deinit) struct counts counts = {0};
    CLEANUP(trust_deinit) struct trust trust = {0};
    struct error *error = trust_assess(&trust, recording, &(struct counts_request){0}, &counts);
    if (!error)
        recording_overview_write(recording_info(recording), &counts, &trust, as_json, text);
    recording_destroy(recording);
    return error;
}

static struct error *describe(const char *path, bool as_json, struct warnings *warnings, struct buffer *text)
{
    struct input *input;
    TRY(inputs_open(path, &input));
    bool is_profile;
    struct error *error = profile_file_detect(input, &is_profile);
    if (!error)
        error =
            is_profile ? describe_profile(input, as_json, text) : describe_recording(input, as_json, warnings, text);
    input_destroy(input);
    return error;
}

static int run_inspect(void *given, string_list operands)
{
    const struct inspect_settings *settings = given;
    if (operands.count == 0)
        return command_usage_error(error_new("inspect needs a file, or - for standard input"));
    if (operands.count > 1)
        return command_usage_error(error_new("inspect takes one file, but %zu were given", operands.count));
    struct warnings warnings = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct error *error = describe(operands.items[0], settings->json, &warnings, &text);
    print_warnings(&warnings);
    if (error)
        return print_failure(error, STATUS_FAILURE);
    fputs(buffer_as_string(&text), stdout);
    return STATUS_SUCCESS;
}

static const struct command_option inspect_options[] = {
    {.name = "json",
     .type = OPTION_FLAG,
     .field = offsetof(struct inspect_settings, json),
     .help = "Print one JSON document."},
    {0},
};

const struct command inspect_command = {
    .name = "inspect",
    .summary = "Show what a recording or a profile holds",
    .usage = "[--json] FILE",
    .description = "For perf.data or the text of perf script, shows the events, the sampling source, the duration, the "
                   "machine, each binary's share of the samples, the counters by the second, the phases of the run, "
                   "whether there are enough samples, and what was lost or dropped. For a counts file, shows its "
                   "entries and sums. For a profile, shows "
                   "its totals and its hottest functions. FILE may be compressed, or - for standard input.",
    .examples = "hotfeed inspect perf.data\n"
                "hotfeed inspect --json app.prof\n"
                "perf script --show-mmap-events -F pid,ip,brstack | hotfeed inspect -",
    .groups = {{.title = "Options", .options = inspect_options}},
    .settings_size = sizeof(struct inspect_settings),
    .run = run_inspect,
};
