/* hotfeed merge: several profiles into one. */
#include "profile/merge.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "cli/shared/file_options.h"
#include "convert/gcc/gcc_profile.h"
#include "emit/profile/profile_file.h"
#include "load/input_kind.h"
#include "load/load.h"

#include <string.h>

#define FIELD(name) offsetof(struct merge_settings, name)
/* Every whole number up to here is exact in a double. */
#define MOST_WEIGHT 1e15

struct merge_settings {
    const char *output, *format;
    string_list weighted;
    struct profile_file_options file;
};

struct weighted_input {
    const char *path;
    double weight;
};
typedef VECTOR(struct weighted_input) weighted_inputs;

static struct error *parse_weighted(const char *text, weighted_inputs *inputs)
{
    char *end;
    double weight = strtod(text, &end);
    if (end != text + strspn(text, "0123456789.") || *end != ',' || !end[1] || !(weight > 0 && weight <= MOST_WEIGHT))
        return error_new("--weighted-input takes WEIGHT,PROFILE with a weight above 0 and up to 10^15, not '%s'", text);
    VECTOR_PUSH(inputs, (struct weighted_input){end + 1, weight});
    return NULL;
}

static struct error *parse_format(struct merge_settings *settings)
{
    if (!settings->format)
        return NULL;
    for (size_t i = 0; profile_format_names[i]; i++)
        if (strcmp(settings->format, profile_format_names[i]) == 0) {
            settings->file.format = (enum profile_format)i;
            return profile_file_check_options(&settings->file);
        }
    return error_new("--format takes extbinary, text or gcc, not '%s'", settings->format);
}

static struct error *parse_arguments(struct merge_settings *settings, string_list operands, weighted_inputs *inputs)
{
    VECTOR_EACH(path, &operands)
        VECTOR_PUSH(inputs, (struct weighted_input){*path, 1});
    VECTOR_EACH(text, &settings->weighted)
        TRY(parse_weighted(*text, inputs));
    if (!inputs->count)
        return error_new("no profile is named");
    if (!settings->output)
        return error_new("no output is named: give -o FILE");
    return parse_format(settings);
}

static struct error *add_input(struct merge *merge, const struct weighted_input *weighted, struct gcc_mix *mix)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(load_profile(weighted->path, &profile, NULL));
    const char *path = strcmp(weighted->path, "-") == 0 ? "standard input" : weighted->path;
    if (profile.had_vtable_counts)
        warnings_add(merge->warnings,
                     error_detail(error_new("the vtable counts of %s are left out", path),
                                  "To keep them, use llvm-profdata merge --extbinary-write-vtable-type-prof."));
    gcc_mix_add(mix, &profile, path, merge->warnings);
    return merge_add(merge, &profile, path, weighted->weight);
}

/* The two compilers number discriminators differently, so neither can use the other's counts. */
static struct error *settle_format(struct merge_settings *settings, const struct merge *merge)
{
    const struct profile *sum = &merge->sum;
    bool is_for_gcc = consumer_is_gcc(sum->consumer);
    if (!settings->format && is_for_gcc)
        settings->file.format = FORMAT_GCC;
    if ((settings->file.format == FORMAT_GCC) != is_for_gcc)
        return error_detail(error_new("%s is a profile for %s, which --format %s cannot hold", merge->first_path,
                                      is_for_gcc ? "GCC" : "LLVM", settings->format),
                            "Convert the recording again, with that format.");
    if (settings->file.format == FORMAT_TEXT &&
        (profile_is_flow_sensitive(sum) || sum->is_partial || sum->has_md5_names))
        warnings_add(
            merge->warnings,
            error_detail(error_new("text cannot say that a profile is flow-sensitive, is partial or has MD5 names"),
                         "For the compiler, use --format extbinary."));
    return profile_file_check_options(&settings->file);
}

static struct error *merge_files(struct merge_settings *settings, const weighted_inputs *inputs, struct merge *merge)
{
    TRY(inputs_check_output(settings->output, (string_list){0}));
    struct gcc_mix mix = {0};
    VECTOR_EACH(input, inputs)
        TRY(add_input(merge, input, &mix));
    if (!merge->first_path)
        return error_new("the profile would be empty: no input holds a function");
    TRY(settle_format(settings, merge));
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    TRY(profile_file_write(&merge->sum, &settings->file, &bytes));
    TRY(file_write_atomically(settings->output, bytes.items, bytes.count));
    print_warnings(merge->warnings);
    size_t functions = merge->sum.functions.count;
    print_note("merged %zu profile%s into %s: %s %s%s", inputs->count, text_plural(inputs->count),
               strcmp(settings->output, "-") == 0 ? "standard output" : settings->output, text_of_count(functions).text,
               merge->sum.contexts == CONTEXTS_FLAT ? "context" : "function", text_plural(functions));
    return NULL;
}

static int run_merge(void *given, string_list operands)
{
    struct merge_settings *settings = given;
    weighted_inputs inputs = {0};
    struct error *error = parse_arguments(settings, operands, &inputs);
    if (error) {
        VECTOR_DEINIT(&inputs);
        return command_usage_error(error);
    }
    struct warnings warnings = {0};
    CLEANUP(merge_deinit)
    struct merge merge = {.warnings = &warnings, .can_hash = settings->file.format == FORMAT_EXTBINARY};
    error = merge_files(settings, &inputs, &merge);
    print_warnings(&warnings);
    VECTOR_DEINIT(&inputs);
    return error ? print_failure(error, STATUS_FAILURE) : STATUS_SUCCESS;
}

static const struct command_option merge_options[] = {
    OPTION("output", "FILE", OPTION_TEXT, output,
           "Where to write the profile; - is standard output. It may be one of the inputs.", .letter = 'o'),
    OPTION("weighted-input", "WEIGHT,PROFILE", OPTION_LIST, weighted,
           "A profile whose counts are multiplied by WEIGHT, such as 3 or 0.5; may be repeated."),
    OPTION("format", "FORMAT", OPTION_TEXT, format, "For LLVM's profiles extbinary (default) or text; for GCC's, gcc."),
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .summary = "Combine profiles, with weights",
    .usage = "[OPTION]... [--weighted-input WEIGHT,PROFILE]... -o OUT PROFILE...",
    .description =
        "Adds up profiles of one kind. Lines, probes, flow-sensitive profiles, profiles with contexts and GCC's "
        "profiles do not mix. If a function's probe checksum differs between inputs, the first one wins and the "
        "others are reported; weighted inputs come after the plain ones.",
    .examples = "hotfeed merge -o app.prof monday.prof tuesday.prof\n"
                "hotfeed merge --weighted-input 3,server.prof -o app.prof batch.prof\n"
                "hotfeed merge --format text -o - app.prof",
    .groups = {{"Options", merge_options, 0}, {"The file", file_options, FIELD(file)}},
    .settings_size = sizeof(struct merge_settings),
    .run = run_merge,
};
