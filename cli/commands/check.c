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
    double least_percent;
};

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
    struct error *error = source_maps_check(request->source_maps);
    if (error)
        return command_usage_error(error);
    struct warnings warnings = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    double applied = 0;
    request->path = operands.items[0];
    for (size_t i = 1; i < operands.count; i++)
        VECTOR_PUSH(&request->ir, operands.items[i]);
    CLEANUP(profile_deinit) struct profile profile = {0};
    error = load_profile(request->path, &profile, NULL);
    error = error ? error : check_build(request, &profile, &warnings, &text, &applied);
    print_warnings(&warnings);
    if (error)
        return print_failure(error, STATUS_FAILURE);
    fputs(buffer_as_string(&text), stdout);
    if (applied >= settings->least_percent / 100)
        return STATUS_SUCCESS;
    print_note("%s of the profile applies, which is below --min-applied %g", text_of_share(applied).text,
               settings->least_percent);
    print_detail("Record a new profile from the current source.");
    return STATUS_GATE_NOT_MET;
}

#define FIELD(name) offsetof(struct check_settings, name)

static const struct command_option check_options[] = {
    {.name = "binary",
     .type = OPTION_LIST,
     .field = FIELD(request.binaries),
     .value = "ELF",
     .help = "Compare with this binary's debug info or probes. Needs no LLVM, and serves GCC too. Repeat it for "
             "each library that the profile covers."},
    {.name = "ir",
     .type = OPTION_LIST,
     .field = FIELD(request.ir),
     .value = "FILE",
     .help = "Apply the profile to these .ll or .bc files, made with -g -Xclang -disable-llvm-passes -emit-llvm."},
    {.name = "build-dir",
     .letter = 'p',
     .type = OPTION_TEXT,
     .field = FIELD(request.build),
     .value = "BUILD_DIR",
     .help = "Apply the profile to all that this folder's compile_commands.json compiles."},
    {.name = "min-applied",
     .type = OPTION_NUMBER,
     .field = FIELD(least_percent),
     .value = "PERCENT",
     .most = 100,
     .help = "Exit with status 3 if less of the profile applies."},
    {.name = "follow-edits",
     .type = OPTION_FLAG,
     .field = FIELD(request.follows_edits),
     .help = "Judge the profile as 'hotfeed flags --use' would pass it on, after it has followed edits to the source."},
    {.name = "source-map",
     .type = OPTION_LIST,
     .field = FIELD(request.source_maps),
     .value = "OLD=NEW",
     .help = "Look in the folder NEW for source that was profiled in OLD; may be repeated."},
    {.name = "json", .type = OPTION_FLAG, .field = FIELD(request.json), .help = "Print one JSON document."},
    {.name = "jobs",
     .type = OPTION_COUNT,
     .field = FIELD(request.jobs),
     .value = "N",
     .least = 1,
     .most = 1024,
     .help = "Work on N files at once. The default is one for each CPU."},
    {.name = "libllvm",
     .type = OPTION_TEXT,
     .field = FIELD(request.library),
     .value = "FILE",
     .help = "Use this libLLVM, in place of the installed one that suits the IR."},
    {.name = "debug-dir",
     .type = OPTION_LIST,
     .field = FIELD(request.debug_directories),
     .value = "DIR",
     .help = "Look here for a stripped binary's debug file. May be repeated."},
    {0},
};

const struct command check_command = {
    .name = "check",
    .summary = "Tell how much of a profile applies to a build",
    .usage = "PROFILE (--binary ELF | --ir FILE... | -p BUILD_DIR) [--min-applied PERCENT] [--json]",
    .description =
        "Reports the share of the profile's samples that fit the build, and lists the hottest functions that are "
        "missing, stale or built without debug info. With --ir or -p, LLVM's own loader does the matching.",
    .examples = "hotfeed check app.prof -p build --min-applied 90\n"
                "hotfeed check app.prof --ir main.bc parser.bc\n"
                "hotfeed check app.afdo --binary build/app --json",
    .groups = {{.title = "Options", .options = check_options}},
    .settings_size = sizeof(struct check_settings),
    .run = run_check,
};
