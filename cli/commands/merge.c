/* hotfeed merge: several profiles into one. */
#include "base/text.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "cli/shared/file_options.h"
#include "load/merge_files.h"

#include <string.h>

#define FIELD(name) offsetof(struct merge_settings, name)
/* Every whole number up to here is exact in a double. */
#define MOST_WEIGHT 1e15

struct merge_settings {
    struct merge_request request;
    string_list weighted;
};

static struct error *parse_weighted(const char *text, weighted_inputs *inputs)
{
    char *end;
    double weight = strtod(text, &end);
    if (end != text + strspn(text, "0123456789.") || *end != ',' || !end[1] || !(weight > 0 && weight <= MOST_WEIGHT))
        return error_new("--weighted-input takes WEIGHT,PROFILE with a weight above 0 and up to 10^15, not '%s'", text);
    VECTOR_PUSH(inputs, (struct weighted_input){end + 1, weight});
    return NULL;
}

static struct error *parse_format(struct merge_request *request)
{
    if (!request->format)
        return NULL;
    for (size_t i = 0; profile_format_names[i]; i++)
        if (strcmp(request->format, profile_format_names[i]) == 0) {
            request->file.format = (enum profile_format)i;
            return profile_file_check_options(&request->file);
        }
    return error_new("--format takes extbinary, text or gcc, not '%s'", request->format);
}

static struct error *parse_arguments(struct merge_settings *settings, string_list operands, weighted_inputs *inputs)
{
    VECTOR_EACH(path, &operands)
        VECTOR_PUSH(inputs, (struct weighted_input){*path, 1});
    VECTOR_EACH(text, &settings->weighted)
        TRY(parse_weighted(*text, inputs));
    if (!inputs->count)
        return error_new("no profile is named");
    if (!settings->request.output)
        return error_new("no output is named: give -o FILE");
    return parse_format(&settings->request);
}

static int run_merge(void *given, string_list operands)
{
    struct merge_settings *settings = given;
    AUTO_VECTOR weighted_inputs inputs = {0};
    TRY_USAGE(parse_arguments(settings, operands, &inputs));
    struct warnings warnings = {0};
    CLEANUP(merge_deinit) struct merge merge = {.warnings = &warnings};
    int status = command_end(merge_files(settings->request, &inputs, &merge), &warnings);
    const char *output = settings->request.output;
    size_t functions = merge.sum.functions.count;
    if (status == STATUS_SUCCESS)
        print_note("merged %zu profile%s into %s: %s %s%s", inputs.count, text_plural(inputs.count),
                   strcmp(output, "-") == 0 ? "standard output" : output, text_of_count(functions).text,
                   merge.sum.contexts == CONTEXTS_FLAT ? "context" : "function", text_plural(functions));
    return status;
}

static const struct command_option merge_options[] = {
    OPTION("output", "FILE", OPTION_TEXT, request.output,
           "Where to write the profile; - is standard output. It may be one of the inputs.", .letter = 'o'),
    OPTION("weighted-input", "WEIGHT,PROFILE", OPTION_LIST, weighted,
           "A profile whose counts are multiplied by WEIGHT, such as 3 or 0.5; may be repeated."),
    OPTION("format", "FORMAT", OPTION_TEXT, request.format,
           "For LLVM's profiles extbinary (default) or text; for GCC's, gcc."),
    FLAG("no-marks", request.drops_marks,
         "Leave the source marks out of the result, and with them all paths and hashes of lines."),
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .summary = "Combine profiles, with weights",
    .usage = "[OPTION]... [--weighted-input WEIGHT,PROFILE]... -o OUT PROFILE...",
    .description =
        "Adds up profiles of one kind. Lines, probes, flow-sensitive profiles, profiles with contexts and GCC's "
        "profiles do not mix. Counts of several builds are aligned by their source marks. If a function cannot be "
        "aligned, or its probe checksum differs between inputs, the first one wins and the "
        "others are reported; weighted inputs come after the plain ones.",
    .examples = "hotfeed merge -o app.prof monday.prof tuesday.prof\n"
                "hotfeed merge --weighted-input 3,server.prof -o app.prof batch.prof\n"
                "hotfeed merge --format text -o - app.prof",
    .groups = {{"Options", merge_options, 0}, {"The file", file_options, FIELD(request.file)}},
    .settings_size = sizeof(struct merge_settings),
    .run = run_merge,
};
