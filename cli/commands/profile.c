#include "base/file.h"
#include "binary/code/block_map.h"
#include "cli/frame/print.h"
#include "cli/shared/converter.h"
#include "cli/shared/post_link.h"
#include "cli/shared/training.h"
#include "convert/select/selection.h"
#include "toolchain/optimize/load_driver.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct profile_settings {
    struct recorder_settings recorder;
    struct converter_settings converter;
    bool allow_failure;
    const char *recording, *load;
};

#define FIELD(name) offsetof(struct profile_settings, name)

static const struct command_option options[] = {
    OPTION("load", "COMMAND", OPTION_TEXT, load,
           "Take the command for a server: run this in a shell once it is ready, and then end it. The load is not "
           "profiled."),
    FLAG("allow-failure", allow_failure,
         "Write the profile even if the command fails. Its exit status is still passed on."),
    OPTION("use-event", "NAME", OPTION_LIST, converter.conversion.events, CONVERTER_EVENT_HELP),
    OPTION("save-recording", "FILE", OPTION_TEXT, recording, "Keep the recording, as perf.data."),
    {0},
};

static struct error *check_usage(const struct profile_settings *settings, string_list command)
{
    TRY(converter_check(&settings->converter));
    if (settings->converter.conversion.contexts && settings->recorder.events.source == CHOOSE_TIMER)
        return error_new("--context needs branch stacks, which --source timer does not give");
    if (settings->load && target_request_kind(&settings->recorder.target) != TARGET_COMMAND)
        return error_new("--load needs a server to start; beside a running one, give the load as the command");
    const char *output = settings->converter.output, *recording = settings->recording;
    if (recording && (strcmp(recording, "-") == 0 || (output && paths_name_one_file(recording, output))))
        return error_new("--save-recording needs a file of its own");
    AUTO_FREE char *order = output ? post_link_order_path(&settings->converter, output) : NULL;
    if (recording && order && paths_name_one_file(recording, order))
        return error_new("--save-recording needs a file of its own");
    /* A name without a slash is looked up in PATH, and is not the file of that name here. */
    const char *program = command.count && strchr(command.items[0], '/') ? command.items[0] : NULL;
    if (program && ((output && file_is_same(output, program)) || (recording && file_is_same(recording, program)) ||
                    (order && file_is_same(order, program))))
        return error_new("an output would replace the program %s", program);
    return recorder_check(&settings->recorder, command);
}

/* A long training run should not end in an error that could be seen before it. */
static struct error *check_files(const struct converter_settings *settings)
{
    TRY(converter_check_output(settings, (string_list){0}));
    struct conversion_options conversion = converter_conversion_options(settings);
    VECTOR_EACH(path, &settings->binaries) {
        /* The command may be the build that makes it. */
        if (access(*path, F_OK) != 0)
            continue;
        struct binary *binary;
        TRY(select_open_binary(*path, &conversion.binaries, &binary));
        struct error *error = settings->format == OUTPUT_PROPELLER ? block_map_check_present(binary) : NULL;
        binary_destroy(binary);
        TRY(error);
    }
    return NULL;
}

/* *keep says that the recording is worth another try at converting. */
static int record_and_convert(const struct profile_settings *settings, string_list command, const char *recording,
                              bool *keep)
{
    struct load_driver driver = {0};
    struct error *error = settings->load ? load_driver_start(&driver, settings->load) : NULL;
    if (error)
        return print_failure(error, STATUS_OWN_FAILURE);
    struct recorder_outcome outcome = recorder_run(&settings->recorder, command, recording, !settings->recording);
    error = load_driver_finish(&driver, outcome.command_exited, outcome.status);
    if (!outcome.has_file) {
        error_destroy(error);
        return outcome.status;
    }
    if (error) {
        outcome.status = print_failure(error, outcome.status ? outcome.status : STATUS_OWN_FAILURE);
        if (!settings->allow_failure)
            return outcome.status;
    }
    if (outcome.status != STATUS_SUCCESS && !settings->allow_failure)
        return print_failure(
            error_detail(error_new("the command failed with status %d, so no profile was written", outcome.status),
                         "A failed run is seldom typical. Mend it, or pass --allow-failure."),
            outcome.status);
    error = converter_run(&settings->converter, (string_list){.items = &recording, .count = 1});
    if (!error)
        return outcome.status;
    *keep = error->system_code != 0 || settings->converter.binaries.count > 0;
    if (*keep)
        error_detail(error, "The recording is kept for 'hotfeed convert': %s", recording);
    return print_failure(error, STATUS_OWN_FAILURE);
}

static struct {
    pid_t owner;
    const char *directory, *recording;
} temporary;

static void remove_temporary_and_end(int number)
{
    if (getpid() == temporary.owner) {
        unlink(temporary.recording);
        rmdir(temporary.directory);
    }
    raise(number);
}

/* While it runs, the recorder takes these signals itself. Later they end hotfeed, which must leave nothing behind. */
static void handle_ending_signals(void (*handler)(int))
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = handler, .sa_flags = (int)SA_RESETHAND}, NULL);
    }
}

static int run(void *untyped, string_list command)
{
    struct profile_settings *settings = untyped;
    CLEANUP(held_files_deinit) struct held_files held = {0};
    settings->converter.conversion.source.held = settings->recorder.held = &held;
    settings->converter.follows_recorder = true;
    settings->recorder.for_contexts = settings->converter.conversion.contexts;
    settings->recorder.events.call_chains |=
        settings->recorder.for_contexts || settings->converter.format == OUTPUT_PPROF;
    settings->recorder.wants_callers =
        !settings->converter.conversion.raw_counts && output_is_for_compiler(settings->converter.format);
    if (target_request_kind(&settings->recorder.target) == TARGET_COMMAND)
        training_set_defaults(&settings->recorder);
    TRY_USAGE(check_usage(settings, command));
    struct error *error = check_files(&settings->converter);
    if (error)
        return print_failure(error, STATUS_OWN_FAILURE);
    bool keep = false;
    if (settings->recording)
        return record_and_convert(settings, command, settings->recording, &keep);

    const char *parent = temporary_folder();
    AUTO_FREE char *directory = string_format("%s/hotfeed-XXXXXX", parent);
    if (!mkdtemp(directory))
        return print_failure(error_detail(error_from_errno(errno, "cannot create a directory in %s", parent),
                                          "Set TMPDIR, or pass --save-recording FILE."),
                             STATUS_OWN_FAILURE);
    AUTO_FREE char *recording = string_format("%s/perf.data", directory);
    temporary.owner = getpid();
    temporary.directory = directory;
    temporary.recording = recording;
    handle_ending_signals(remove_temporary_and_end);
    int status = record_and_convert(settings, command, recording, &keep);
    if (!keep) {
        unlink(recording);
        rmdir(directory);
    }
    handle_ending_signals(SIG_DFL);
    return status;
}

const struct command profile_command = {
    .name = "profile",
    .summary = "Run a program and write its profile",
    .usage = "[OPTION]... -o OUT -- COMMAND [ARGUMENT]...\n[OPTION]... -o OUT -p PID",
    .description =
        "Records and converts in one step. Give the command a few seconds of typical work. It keeps its input, "
        "output and exit status. If it fails, the old profile stays; Ctrl-C, SIGTERM and --duration are normal ends. "
        "For a command, --overhead is " TRAINING_OVERHEAD_TEXT " by default. A warning says if the run was too short.",
    .examples = "hotfeed profile -o app.prof -- ./app typical-input\n"
                "hotfeed profile -o server.prof --load ./bench.sh -- ./server test.conf\n"
                "hotfeed profile -o server.prof -p 4242 --duration 30",
    .groups = {{"Options", options, 0},
               {"Converting", converter_options, FIELD(converter)},
               {"The file", file_options, FIELD(converter.file)},
               {"Recording", recorder_options, FIELD(recorder)}},
    .settings_size = sizeof(struct profile_settings),
    .runs_program = true,
    .run = run,
};
