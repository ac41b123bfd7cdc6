/* hotfeed check: whether a profile will work for a build. */
#include "base/text.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "load/load.h"
#include "toolchain/check/check_build.h"
#include "toolchain/edits.h"

#include <stdio.h>

struct check_settings {
    struct check_request request;
    double least_percent; /* negative unless given */
    bool takes_any_program;
};

static int apply_gates(const struct check_settings *settings, const struct check_outcome *outcome)
{
    const char *path = settings->request.path;
    if (settings->least_percent < 0 && outcome->is_foreign) {
        print_note("%s was made from another program, or from code that has changed throughout", path);
        print_detail("Record a new profile from this one. For the report alone, pass --min-applied 0.");
    } else if (outcome->applied < settings->least_percent / 100) {
        print_note("%s of the profile applies, which is below --min-applied %g", text_of_share(outcome->applied).text,
                   settings->least_percent);
        print_detail("Record a new profile from the current source.");
    } else if (outcome->is_other_program && !settings->takes_any_program && settings->least_percent != 0) {
        print_note("%s was made from another program, which only shares code with this one", path);
        print_detail(
            "Profile this one, with --binary or --load. If the other is meant to train it, pass --any-program.");
    } else {
        return STATUS_SUCCESS;
    }
    return STATUS_GATE_NOT_MET;
}

static int run_check(void *given, string_list operands)
{
    struct check_settings *settings = given;
    struct check_request *request = &settings->request;
    if (operands.count == 0)
        return command_usage_error(error_new("check needs a profile"));
    if ((request->binaries.count != 0) + (request->build != NULL) + (request->ir.count != 0) != 1)
        return command_usage_error(error_new("check needs exactly one of --binary, --ir and -p"));
    if (operands.count > 1 && !request->ir.count)
        return command_usage_error(error_new("check takes one profile, but %zu were given", operands.count));
    TRY_USAGE(source_maps_check(request->source_maps));
    struct warnings warnings = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct check_outcome outcome = {0};
    request->path = operands.items[0];
    for (size_t i = 1; i < operands.count; i++)
        VECTOR_PUSH(&request->ir, operands.items[i]);
    CLEANUP(profile_deinit) struct profile profile = {0};
    struct error *error = load_profile(request->path, &profile);
    error = error ? error : check_build(request, &profile, &warnings, &text, &outcome);
    print_warnings(&warnings);
    if (error)
        return print_failure(error, STATUS_FAILURE);
    fputs(buffer_as_string(&text), stdout);
    return apply_gates(settings, &outcome);
}

#define FIELD(name) offsetof(struct check_settings, name)

static const struct command_option check_options[] = {
    OPTION("binary", "ELF", OPTION_LIST, request.binaries,
           "Compare with this binary's debug info or probes. Needs no LLVM, and serves GCC too. Repeat it for "
           "each library that the profile covers."),
    OPTION("ir", "FILE", OPTION_LIST, request.ir,
           "Apply the profile to these .ll or .bc files, made with -g -Xclang -disable-llvm-passes -emit-llvm."),
    OPTION("build-dir", "BUILD_DIR", OPTION_TEXT, request.build,
           "Apply the profile to all that this folder's compile_commands.json compiles.", .letter = 'p'),
    OPTION("min-applied", "PERCENT", OPTION_NUMBER, least_percent,
           "Exit with status 3 if less of the profile applies. By default only another program's profile does that.",
           .most = 100),
    FLAG("any-program", takes_any_program,
         "Accept a profile of another program that shares this code, such as a benchmark."),
    FLAG("follow-edits", request.follows_edits,
         "Judge the profile as 'hotfeed flags --use' would pass it on, after it has followed edits to the source."),
    OPTION("source-map", "OLD=NEW", OPTION_LIST, request.source_maps,
           "Look in the folder NEW for source that was profiled in OLD; may be repeated."),
    FLAG("json", request.json, "Print one JSON document."),
    OPTION("jobs", "N", OPTION_COUNT, request.jobs, "Work on N files at once. The default is one for each CPU.",
           .least = 1, .most = 1024),
    OPTION("libllvm", "FILE", OPTION_TEXT, request.library,
           "Use this libLLVM, in place of the installed one that suits the IR."),
    OPTION("debug-dir", "DIR", OPTION_LIST, request.debug_directories,
           "Look here for a stripped binary's debug file. May be repeated."),
    {0},
};

const struct command check_command = {
    .name = "check",
    .summary = "Tell how much of a profile applies to a build",
    .usage = "PROFILE (--binary ELF | --ir FILE... | -p BUILD_DIR) [--min-applied PERCENT] [--json]",
    .description =
        "Reports the share of the profile's samples that fit the build, and lists the hottest functions that are "
        "missing, stale, built without debug info or ignored by the compiler. With --ir or -p, LLVM's own loader does "
        "the matching.",
    .examples = "hotfeed check app.prof -p build --min-applied 90\n"
                "hotfeed check app.prof --ir main.bc parser.bc\n"
                "hotfeed check app.afdo --binary build/app --json",
    .groups = {{"Options", check_options, 0}},
    .settings_size = sizeof(struct check_settings),
    .defaults = &(const struct check_settings){.least_percent = -1},
    .run = run_check,
};
