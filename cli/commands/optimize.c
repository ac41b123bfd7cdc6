/* hotfeed optimize: from a build command to a faster program. */
#include "toolchain/optimize/optimize.h"

#include "base/file.h"
#include "base/md5.h"
#include "base/text.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "cli/frame/progress.h"
#include "cli/shared/training.h"
#include "emit/text/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_LEAST_APPLIED 50

struct optimize_settings {
    struct optimize_request request;
    bool json;
};

static void print_step(const char *text)
{
    progress_end();
    print_note("%s", text);
    progress_begin("still", "working");
}

static void print_step_result(const char *text)
{
    progress_end();
    print_detail("%s", text);
    progress_begin("still", "working");
}

static struct error *check_usage(const struct optimize_request *request, string_list operands)
{
    if (operands.count)
        return error_detail(error_new("unexpected argument '%s'", operands.items[0]), "Put each command in quotes.");
    if (!request->build || !request->program)
        return error_new("optimize needs --build and --program");
    if (request->use && (request->train || request->load || request->measure || request->output))
        return error_new("--use only builds, so it takes none of --train, --load, --measure and -o");
    if (request->use)
        return NULL;
    if (!request->train || !request->output)
        return error_new("optimize needs --train and -o, or a kept profile with --use");
    if (request->libraries.count)
        return error_new("--library needs --use; training finds the libraries by itself");
    if (strcmp(request->output, "-") == 0 || paths_name_one_file(request->output, request->program))
        return error_new("-o needs a file of its own");
    return NULL;
}

/* Outside the project, which a build may clean, and the same each time, since a build may remember its compiler. */
static char *default_work_folder(const char *program)
{
    const char *cache = text_or_empty(getenv("XDG_CACHE_HOME")), *home = text_or_empty(getenv("HOME"));
    AUTO_FREE char *here = realpath(".", NULL), *key = string_format("%s/%s", text_or_empty(here), program);
    uint64_t hash = md5_low_64(key, strlen(key));
    bool has_cache = *cache == '/';
    if (has_cache ? !workspace_can_be_at(cache) : *home != '/' || !workspace_can_be_at(home) || access(home, W_OK) != 0)
        return string_copy(".hotfeed");
    return string_format("%s%s/hotfeed/optimize-%016" PRIx64, has_cache ? cache : home, has_cache ? "" : "/.cache",
                         hash);
}

static void append_word(struct buffer *line, const char *before, const char *word)
{
    if (!word)
        return;
    buffer_text(line, before);
    text_append_shell_word(line, word);
}

static void write_release_line(const struct optimize_request *request, const struct optimize_result *result,
                               struct buffer *line)
{
    static const char *const variables[] = {"CC", "CXX", "CPPFLAGS", "CFLAGS", "CXXFLAGS", "LDFLAGS", "RUSTFLAGS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        AUTO_FREE char *start = string_format("%s%s=", line->count ? " " : "", variables[i]);
        append_word(line, start, getenv(variables[i]));
    }
    append_word(line, line->count ? " " : "", program_invocation_name);
    append_word(line, " optimize --build ", request->build);
    append_word(line, " --program ", request->program);
    AUTO_FREE char *here = realpath(".", NULL), *inside = string_format("%s/", text_or_empty(here));
    VECTOR_EACH(library, &result->libraries)
        append_word(line, " --library ", *library + (text_starts_with(*library, inside) ? strlen(inside) : 0));
    append_word(line, " --use ", request->output);
    append_word(line, " --work-dir ", request->work_folder);
    if (request->least_applied_percent != DEFAULT_LEAST_APPLIED)
        buffer_format(line, " --min-applied %g", request->least_applied_percent);
    buffer_text(line, request->post_link ? " --post-link" : "");
}

static void print_json(const struct optimize_result *result, const char *release_line, const char *logs)
{
    static const char *const verdicts[] = {[VERDICT_FASTER] = "faster",
                                           [VERDICT_NOISE] = "noise",
                                           [VERDICT_SLOWER] = "slower",
                                           [VERDICT_NOT_APPLIED] = "not_applied",
                                           [VERDICT_BUILT] = "built"};
    struct speedup speedup = result->speedup.pairs ? result->speedup : (struct speedup){NAN, NAN, NAN, NAN, NAN, 0};
    struct json_object *root = json_new_object();
    json_set_text(root, "verdict", verdicts[result->verdict]);
    json_set_number(root, "speedup", speedup.mean);
    json_set_number(root, "speedup_low", speedup.low);
    json_set_number(root, "speedup_high", speedup.high);
    json_set_number(root, "applied", result->applied);
    json_set_number(root, "plain_seconds", speedup.plain_seconds);
    json_set_number(root, "optimized_seconds", speedup.optimized_seconds);
    json_set_count(root, "pairs", speedup.pairs);
    json_set_count(root, "training_runs", result->training_runs);
    json_set_flag(root, "enough_samples", result->has_enough_samples);
    json_set_text(root, "release_command", release_line);
    json_set_text(root, "logs", logs);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    json_finish(root, &text);
    fputs(buffer_as_string(&text), stdout);
}

static void print_text(const struct optimize_request *request, const struct optimize_result *result,
                       const char *release_line, const char *logs)
{
    const struct speedup *speedup = &result->speedup;
    if (speedup->pairs)
        print_result("Speedup: %.3fx in CPU time (95%% interval: %.3f to %.3f)%s", speedup->mean, speedup->low,
                     speedup->high, result->verdict == VERDICT_NOISE ? ", which is within the noise" : "");
    print_result("Applied: %s", text_of_share(result->applied).text);
    print_result("Logs:    %s", logs);
    if (!release_line)
        return;
    print_result("Profile: %s%s", request->output,
                 request->post_link ? ", with its " POST_LINK_SUFFIX " for BOLT" : "");
    print_result("%s is the optimized build. To repeat it:", request->program);
    print_result("  %s", release_line);
}

static int report(const struct optimize_settings *settings, const struct optimize_result *result, const char *folder)
{
    const struct optimize_request *request = &settings->request;
    CLEANUP(buffer_deinit) struct buffer line = {0};
    if (result->verdict == VERDICT_FASTER || result->verdict == VERDICT_NOISE)
        write_release_line(request, result, &line);
    const char *release_line = line.count ? buffer_as_string(&line) : NULL;
    AUTO_FREE char *logs = string_format("%s/logs", folder);
    if (settings->json)
        print_json(result, release_line, logs);
    else
        print_text(request, result, release_line, logs);
    fflush(stdout);
    if (result->verdict == VERDICT_SLOWER) {
        print_note("the optimized build is slower, so %s is the plain one, and no profile was written",
                   request->program);
        print_detail("Train on work like the measured one. The profile that was tried is in %s.", folder);
    } else if (result->verdict == VERDICT_NOT_APPLIED) {
        print_note("%s of the profile applies, which is below --min-applied %g", text_of_share(result->applied).text,
                   request->least_applied_percent);
        print_detail("The check's log lists the functions that do not fit.");
    }
    return result->verdict == VERDICT_SLOWER || result->verdict == VERDICT_NOT_APPLIED ? STATUS_GATE_NOT_MET
                                                                                       : STATUS_SUCCESS;
}

static int run_optimize(void *untyped, string_list operands)
{
    const struct optimize_settings *settings = untyped;
    struct optimize_request request = settings->request;
    TRY_USAGE(check_usage(&request, operands));
    AUTO_FREE char *folder =
        request.work_folder ? string_copy(request.work_folder) : default_work_folder(request.program);
    request.work_folder = folder;
    request.environment = (const char *const *)environ;
    request.listener = &(struct optimize_listener){print_step, print_step_result};
    CLEANUP(optimize_result_deinit) struct optimize_result result = {0};
    struct warnings warnings = {0};
    struct error *error = optimize_run(&request, &result, &warnings);
    progress_end();
    int status = command_end(error, &warnings);
    /* A shell's loop stops only if its command died of the signal. */
    if (status != STATUS_SUCCESS && result.stop_signal)
        raise(result.stop_signal);
    return status == STATUS_SUCCESS ? report(settings, &result, folder) : status;
}

#define FIELD(name) offsetof(struct optimize_settings, name)

static const struct command_option job_options[] = {
    OPTION("build", "COMMAND", OPTION_TEXT, request.build,
           "Builds the program from clean, with the optimization level that you release."),
    OPTION("program", "ELF", OPTION_TEXT, request.program, "The program or shared library that the build makes."),
    OPTION("train", "COMMAND", OPTION_TEXT, request.train, "Runs the program on typical work."),
    OPTION("load", "COMMAND", OPTION_TEXT, request.load,
           "Take the training command for a server: run this once it is ready, and then end it."),
    OPTION("measure", "COMMAND", OPTION_TEXT, request.measure,
           "A fixed amount of work to time, in place of the training or, for a server, of its load."),
    OPTION("output", "PROFILE", OPTION_TEXT, request.output, "Where to write the profile.", .letter = 'o'),
    FLAG("post-link", request.post_link,
         "Also lay the program out with BOLT, whose profile is PROFILE" POST_LINK_SUFFIX "."),
    FLAG("json", json, "Print one JSON document."),
    {0},
};

static const struct command_option repeat_options[] = {
    OPTION("use", "PROFILE", OPTION_TEXT, request.use, "Only build with this kept profile, and check that it applies."),
    OPTION("library", "ELF", OPTION_LIST, request.libraries,
           "A shared library that the kept profile covers too; may be repeated."),
    {0},
};

static const struct command_option effort_options[] = {
    OPTION("train-runs", "N", OPTION_COUNT, request.training_runs,
           "Repeat the training at most this often (default 40). No run starts after ten minutes.", .least = 1,
           .most = 10000),
    OPTION("overhead", "PERCENT", OPTION_NUMBER, request.overhead,
           "With software branch stacks, slow the training by at most this much (default " TRAINING_OVERHEAD_TEXT ").",
           .least = 0.01, .most = 90),
    OPTION("pairs", "N", OPTION_COUNT, request.pairs,
           "Time each build this often (default: what fits in 30 seconds, from 6 to 30).", .least = 2, .most = 10000),
    OPTION("min-applied", "PERCENT", OPTION_NUMBER, request.least_applied_percent,
           "Exit with status 3 if less of the profile applies (default " TEXT_OF_MACRO(DEFAULT_LEAST_APPLIED) ").",
           .most = 100),
    OPTION("work-dir", "DIR", OPTION_TEXT, request.work_folder,
           "Keep the logs and the compiler wrappers here, and not below ~/.cache/hotfeed."),
    {0},
};

const struct command optimize_command = {
    .name = "optimize",
    .summary = "Build, train, rebuild and measure a program",
    .usage = "--build COMMAND --program ELF --train COMMAND [--load COMMAND] [OPTION]... -o PROFILE\n"
             "--build COMMAND --program ELF --use PROFILE [OPTION]...",
    .description =
        "Builds with the flags for profiling, trains until there are enough samples, builds with the profile, checks "
        "that it applied, and times both builds in turns. The project needs no change: the flags reach clang, GCC and "
        "rustc through wrappers. It leaves the optimized build and the profile, and prints the line that repeats the "
        "release build. If a step fails, the old profile stays. A build that is slower beyond the noise gives status "
        "3.",
    .examples = "hotfeed optimize --build 'make clean all' --program app --train './app typical-input' -o app.prof\n"
                "hotfeed optimize --build 'make clean all' --program server --train './server test.conf' \\\n"
                "    --load ./bench.sh -o server.prof",
    .groups = {{"Options", job_options, 0},
               {"Repeating the release build", repeat_options, 0},
               {"Limits", effort_options, 0}},
    .settings_size = sizeof(struct optimize_settings),
    .defaults = &(struct optimize_settings){.request.least_applied_percent = DEFAULT_LEAST_APPLIED},
    .run = run_optimize,
};
