/* hotfeed inspect: what a recording or a profile holds. */
#include "cli/frame/command.h"
#include "cli/frame/progress.h"
#include "convert/gcc/gcc_repeats.h"
#include "emit/overview/profile_overview.h"
#include "load/load.h"

#include <stdio.h>

struct inspect_settings {
    bool json;
};

static struct error *describe(string_list path, bool as_json, struct warnings *warnings, struct buffer *text)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(input_outline_deinit) struct input_outline outline = {0};
    struct load_result result = {.counts = &counts, .profile = &profile, .outline = &outline};
    TRY(load_inputs(path, &(struct load_request){.listener = &terminal_listener}, &result, warnings));
    gcc_drop_repeats(&profile);
    if (result.is_profile)
        profile_overview_write(&profile, result.profile_format, as_json, text);
    else
        recording_overview_write(&outline, &counts, as_json, text);
    return NULL;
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
    int status = command_end(describe(operands, settings->json, &warnings, &text), &warnings);
    fputs(buffer_as_string(&text), stdout);
    return status;
}

#define FIELD(name) offsetof(struct inspect_settings, name)

static const struct command_option inspect_options[] = {
    FLAG("json", json, "Print one JSON document."),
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
    .groups = {{"Options", inspect_options, 0}},
    .settings_size = sizeof(struct inspect_settings),
    .run = run_inspect,
};
