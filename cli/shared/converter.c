#include "cli/shared/converter.h"

#include "base/file.h"
#include "cli/frame/print.h"
#include "cli/frame/progress.h"
#include "cli/shared/conversion_summary.h"
#include "cli/shared/counts_output.h"
#include "cli/shared/input_options.h"
#include "cli/shared/post_link.h"
#include "cli/shared/pprof_output.h"
#include "convert/select/kernel.h"
#include "load/input_kind.h"
#include "load/load.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct converter_settings, name)

const struct command_option converter_options[] = {
    OPTION("output", "FILE", OPTION_TEXT, output, "Where to write the profile; - is standard output.", .letter = 'o'),
    OPTION("output-dir", "DIR", OPTION_TEXT, output_directory, "Write a profile for each program, as DIR/NAME.prof."),
    OPTION(
        "binary", "ELF", OPTION_LIST, binaries,
        "A binary to cover, with debug info; may be repeated. By default: the hottest program and its own libraries."),
    OPTION("debug-file", "FILE", OPTION_TEXT, conversion.debug_file,
           "The separate debug file of the one --binary, if it cannot be found by name or build ID."),
    FLAG("skip-idle", conversion.skip_idle,
         "Leave out each --binary whose build ID has no samples, instead of failing."),
    OPTION("debug-dir", "DIR", OPTION_LIST, conversion.binaries.debug_directories,
           "Where to look for separate debug files, in place of /usr/lib/debug; may be repeated."),
    OPTION("symfs", "DIR", OPTION_TEXT, conversion.binaries.symfs,
           "Look for the recorded files below DIR, such as a container's root."),
    OPTION("format", "FORMAT", OPTION_CHOICE, format,
           "For clang, extbinary (default) or text; for GCC, gcc; for one linked binary, bolt or propeller; for Go "
           "and profile viewers, pprof; to convert later or elsewhere, counts.",
           .choices = output_format_names),
    OPTION("symbol-order", "FILE", OPTION_TEXT, symbol_order,
           "With --format propeller: where to write the linker's symbol order (default: OUT.order)."),
    FLAG("context", conversion.contexts,
         "Tell calling contexts apart. Needs call chains: -g, which 'profile' then adds."),
    FLAG("flat-contexts", conversion.flat_contexts,
         "With --context: write every context as it is, and leave inlining decisions to the compiler."),
    FLAG("merge-cold-contexts", conversion.merge_cold_contexts,
         "With --flat-contexts: merge the contexts that are not hot into their function's own profile."),
    FLAG("symbol-list", conversion.symbol_list,
         "Have clang take functions without samples for cold, even if the samples are too few to know."),
    FLAG("no-symbol-list", conversion.no_symbol_list,
         "Never do so: functions that the training missed are then compiled as without a profile."),
    FLAG("raw-counts", conversion.raw_counts,
         "Turn off every correction of counts. Software stacks then give what llvm-profgen gives, and timer "
         "samples are only divided by the length of their block."),
    FLAG("skip-warmup", filter.skips_warmup, WARMUP_OPTION_HELP),
    FLAG("strict", strict, "Fail if an input is cut short, unfinished or damaged, instead of using what is whole."),
    OPTION("jobs", "N", OPTION_COUNT, conversion.jobs,
           "Threads to work with (default: one for each CPU). The output is the same for any number.", .least = 1,
           .most = 1024),
    {0},
};

const struct command_option converter_event_options[] = {
    OPTION("event", "NAME", OPTION_LIST, conversion.events, CONVERTER_EVENT_HELP),
    {0},
};

struct converter {
    const struct converter_settings *settings;
    struct conversion conversion;
    struct warnings warnings, verdicts;
    string_vector written;
    struct output first; /* only its next step is kept */
};

struct error *converter_check(const struct converter_settings *settings)
{
    if (!settings->output && !settings->output_directory)
        return error_new("no output is named: give -o FILE, or --output-dir DIR");
    if (settings->output && settings->output_directory)
        return error_new("-o and --output-dir exclude each other");
    if (settings->output_directory && !output_format_of(settings->format)->build)
        return error_new("--format %s puts all programs in one file: give -o FILE",
                         output_format_names[settings->format]);
    if (settings->conversion.debug_file && settings->binaries.count != 1)
        return error_new("--debug-file needs exactly one --binary");
    if (settings->conversion.symbol_list && settings->format != OUTPUT_EXTBINARY)
        return error_new("--symbol-list needs --format extbinary: no other format can hold the list");
    if (settings->conversion.symbol_list && settings->conversion.no_symbol_list)
        return error_new("--symbol-list and --no-symbol-list exclude each other");
    if (settings->conversion.events.count && settings->format == OUTPUT_COUNTS)
        return error_new("--format counts keeps every event: choose one when the counts are converted");
    if (settings->conversion.flat_contexts && !settings->conversion.contexts)
        return error_new("--flat-contexts needs --context");
    if (settings->conversion.contexts && settings->format != OUTPUT_EXTBINARY && settings->format != OUTPUT_TEXT &&
        settings->format != OUTPUT_COUNTS)
        return error_new("--context needs --format extbinary or text: no other format can hold contexts");
    if (settings->conversion.merge_cold_contexts && !settings->conversion.flat_contexts)
        return error_new("--merge-cold-contexts needs --flat-contexts");
    struct profile_file_options file = settings->file;
    file.format = output_format_of(settings->format)->stored;
    TRY(profile_file_check_options(&file));
    TRY(post_link_check(settings));
    return NULL;
}

struct conversion_options converter_conversion_options(const struct converter_settings *settings)
{
    struct conversion_options options = settings->conversion;
    options.binaries.by_symbols = output_format_of(settings->format)->is_post_link;
    inputs_read_environment(&options.binaries);
    return options;
}

struct error *converter_check_output(const struct converter_settings *settings, string_list inputs)
{
    const char *symfs = settings->conversion.binaries.symfs;
    struct stat status;
    if (symfs && stat(symfs, &status) != 0)
        return error_from_errno(errno, "cannot use --symfs %s", symfs);
    if (symfs && !S_ISDIR(status.st_mode))
        return error_from_errno(ENOTDIR, "cannot use --symfs %s", symfs);
    if (settings->output) {
        AUTO_FREE char *order = post_link_order_path(settings, settings->output);
        TRY(inputs_check_output(settings->output, inputs));
        return order ? inputs_check_output(order, inputs) : NULL;
    }
    bool is_new = mkdir(settings->output_directory, 0777) == 0;
    if (!is_new && errno != EEXIST)
        return error_from_errno(errno, "cannot create %s", settings->output_directory);
    AUTO_FREE char *trial = string_format("%s/NAME.prof", settings->output_directory);
    struct error *error = file_check_writable(trial);
    /* It is made again for the first profile, so that a failure leaves nothing behind. */
    if (is_new)
        rmdir(settings->output_directory);
    return error;
}

static struct error *write_profile(struct converter *converter, struct selection *selection, const char *path)
{
    AUTO_FREE char *order = post_link_order_path(converter->settings, path);
    /* A new file replaces nothing, and its folder may be still to come. */
    string_list binaries = converter->settings->binaries;
    TRY(access(path, F_OK) == 0 ? inputs_check_output(path, binaries) : NULL);
    TRY(order && access(order, F_OK) == 0 ? inputs_check_output(order, binaries) : NULL);
    CLEANUP(output_deinit)
    struct output output = {.kind = converter->settings->format,
                            .file = converter->settings->file,
                            .conversion = &converter->conversion,
                            .selection = selection,
                            .path = path,
                            .order_path = order};
    TRY(output_format_of(output.kind)->build(&output));
    progress_end();
    const char *directory = converter->settings->output_directory;
    if (directory && mkdir(directory, 0777) != 0 && errno != EEXIST)
        return error_from_errno(errno, "cannot create %s", directory);
    if (order)
        TRY(file_write_atomically(order, output.symbol_order.items, output.symbol_order.count));
    TRY(file_write_atomically(path, output.bytes.items, output.bytes.count));
    print_warnings(&converter->warnings);
    summary_print_profile(&converter->conversion, selection, output.functions, path);
    if (output.note)
        print_detail("note:    %s", output.note);
    struct sufficiency sufficiency = sufficiency_of_selection(&converter->conversion, selection);
    warnings_add(&converter->verdicts, summary_judge_samples(&sufficiency, converter->settings, path));
    if (!converter->written.count)
        converter->first =
            (struct output){.next_step = string_copy(output.next_step), .needs_renaming = output.needs_renaming};
    VECTOR_PUSH(&converter->written, string_copy(path));
    return NULL;
}

static bool is_written(const struct converter *converter, const char *path)
{
    VECTOR_EACH(taken, &converter->written)
        if (strcmp(*taken, path) == 0)
            return true;
    return false;
}

/* Two programs with one base name get NAME.prof and NAME.2.prof. */
static char *path_in_directory(const struct converter *converter, const char *program)
{
    const char *directory = converter->settings->output_directory, *name = path_base_name(program);
    const char *extension = output_format_of(converter->settings->format)->extension;
    char *path = string_format("%s/%s.%s", directory, name, extension);
    for (size_t number = 2; is_written(converter, path); number++) {
        free(path);
        path = string_format("%s/%s.%zu.%s", directory, name, number, extension);
    }
    return path;
}

static struct error *write_output(void *context, struct selection *selection, const char *program)
{
    struct converter *converter = context;
    AUTO_FREE char *path = program ? path_in_directory(converter, program) : string_copy(converter->settings->output);
    TRY(write_profile(converter, selection, path));
    if (!program)
        summary_print_other_programs(&converter->conversion, selection);
    return NULL;
}

struct error *converter_read(const struct converter_settings *settings, string_list inputs,
                             struct counts_request request, struct counts *counts, struct warnings *warnings)
{
    if (settings->source.read)
        return settings->source.read(settings->source.context, &request, counts);
    request.filter = settings->filter.skips_warmup ? &settings->filter : NULL;
    struct conversion_options options = converter_conversion_options(settings);
    request.search = (struct file_search){settings->binaries, &options.binaries};
    return load_inputs(inputs, &(struct load_request){request, settings->strict, &terminal_listener},
                       &(struct load_result){.counts = counts}, warnings);
}

static struct error *convert(struct converter *converter, struct counts *counts, struct spill *spill,
                             string_list inputs)
{
    const struct converter_settings *settings = converter->settings;
    struct conversion_options options = converter_conversion_options(settings);
    struct counts_request request = conversion_request(&options);
    request.spill = spill;
    TRY(converter_read(settings, inputs, request, counts, &converter->warnings));
    TRY(conversion_init(&converter->conversion, counts, &options, &converter->warnings));
    print_warnings(&converter->warnings);
    return conversion_write(
        &converter->conversion,
        &(struct conversion_plan){settings->binaries, !settings->output, &terminal_listener, write_output, converter});
}

struct error *converter_run(const struct converter_settings *settings, string_list inputs)
{
    if (settings->format == OUTPUT_PPROF)
        return pprof_output_run(settings, inputs);
    if (settings->format == OUTPUT_COUNTS)
        return counts_output_run(settings, inputs);
    CLEANUP(spill_deinit) struct spill spill = {.folder = temporary_folder()};
    CLEANUP(counts_deinit) struct counts counts = {0};
    struct converter converter = {.settings = settings};
    struct error *error = convert(&converter, &counts, &spill, inputs);
    progress_end();
    print_warnings(&converter.warnings);
    AUTO_FREE char *advice =
        converter.conversion.counts && !settings->binaries.count ? kernel_advice(&converter.conversion) : NULL;
    if (advice && error)
        error_detail(error, "note: %s", advice);
    else if (advice)
        print_detail("note:    %s", advice);
    if (error) {
        summary_tell_skipped(&counts, error);
    } else {
        summary_print_recording(&converter.conversion, settings->follows_recorder);
        summary_tell_skipped(&counts, NULL);
        summary_print_next_step(converter.first.next_step, converter.first.needs_renaming);
    }
    print_warnings(&converter.verdicts);
    string_vector_deinit(&converter.written);
    output_deinit(&converter.first);
    conversion_deinit(&converter.conversion);
    return error;
}
