/* hotfeed flags: the compiler flags for a profiled build or a release build. */
#include "toolchain/flags/flags.h"

#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "toolchain/edits.h"

#include <string.h>

static int run_flags(void *untyped_settings, string_list operands)
{
    const struct flags_request *settings = untyped_settings;
    if (operands.count)
        return command_usage_error(error_new("unexpected argument '%s'", operands.items[0]));
    if (!settings->compiler || !settings->compiler[strspn(settings->compiler, " ")])
        return command_usage_error(error_new("name the compiler, as in --compiler clang"));
    if (settings->request.symbol_order && !settings->request.clusters)
        return command_usage_error(error_new("--symbol-order needs --clusters"));
    if (settings->request.training && settings->request.profile)
        return command_usage_error(
            error_new("--training is for a build that is never shipped, and --use for a release"));
    TRY_USAGE(source_maps_check(settings->source_maps));
    CLEANUP(buffer_deinit) struct buffer line = {0};
    struct warnings warnings = {0};
    int status = command_end(flags_write_line(settings, &line, &warnings), &warnings);
    if (status == STATUS_SUCCESS)
        print_result("%s", buffer_as_string(&line));
    return status;
}

#define FIELD(name) offsetof(struct flags_request, name)

static const struct command_option flags_options[] = {
    OPTION("compiler", "CC", OPTION_TEXT, compiler,
           "The compiler's name or path: clang 14 or newer, GCC 11 or newer, or rustc."),
    OPTION("use", "PROFILE", OPTION_TEXT, request.profile,
           "Print the flags for the release build, which applies this profile."),
    FLAG("link", request.link, "Print the flags for the link of an LTO build, which drops -mllvm flags."),
    FLAG("quote", quote, "Quote the flags for a makefile or eval, so that paths may hold spaces."),
    {0},
};

static const struct command_option edit_options[] = {
    OPTION("source-map", "OLD=NEW", OPTION_LIST, source_maps,
           "Look in the folder NEW for source that was profiled in OLD; may be repeated."),
    FLAG("ignore-edits", ignores_edits, "Read no source and write no PROFILE.edited: use the profile as it is."),
    FLAG("stale", request.stale,
         "Have LLVM match profile and source by their calls. This is for a profile that cannot follow edits, such "
         "as a merged or pulled one."),
    {0},
};

static const struct command_option kind_options[] = {
    FLAG("training", request.training,
         "For a build that is only trained, and never shipped: have LLVM keep the code in the shape of the source. "
         "It may be slower, and its profile is more exact."),
    FLAG("context", request.context, "Keep frame pointers for the call chains of 'perf record -g'; not with --use."),
    FLAG("probes", request.probes,
         "Build with pseudo probes, whose profiles outlast edits better than those of lines."),
    FLAG("flow-sensitive", request.flow_sensitive,
         "Build with flow-sensitive discriminators, which also guide the code generator."),
    FLAG("unique-names", request.unique_names,
         "Have clang tell static functions of one name apart. The profile then fits only source at the same path, "
         "and an alias of a static function does not compile."),
    {0},
};

static const struct command_option layout_options[] = {
    FLAG("bolt", request.bolt, "Keep the relocations that BOLT needs."),
    FLAG("propeller", request.propeller, "Write the address map that a Propeller profile is made from."),
    OPTION("clusters", "FILE", OPTION_TEXT, request.clusters, "Lay blocks out as this Propeller cluster file says."),
    OPTION("symbol-order", "FILE", OPTION_TEXT, request.symbol_order,
           "Link with lld, in the symbol order that goes with the clusters."),
    {0},
};

const struct command flags_command = {
    .name = "flags",
    .summary = "Print the compiler flags for a profiled build or a release build",
    .usage = "--compiler CC [--use PROFILE] [--context] [--link] [OPTION...]",
    .description =
        "Prints one line of flags, which suits commands that compile, link or do both. Without --use they "
        "add the debug info that a profile is made from. With --use they also apply the profile in the way "
        "that its kind needs, and the result can be profiled again. If the source was edited since, they name "
        "PROFILE.edited, a copy whose counts have followed the edits. Choose the optimization level and LTO "
        "yourself, the same for both builds.",
    .examples = "clang -O2 $(hotfeed flags --compiler clang) app.c -o app\n"
                "clang -O2 $(hotfeed flags --compiler clang --use app.prof) app.c -o app\n"
                "clang -O2 -flto=thin $(hotfeed flags --compiler clang --use app.prof --link) *.o",
    .groups = {{"Options", flags_options, 0},
               {"When the source was edited", edit_options, 0},
               {"Kinds of profiled build", kind_options, 0},
               {"Layout after the link", layout_options, 0}},
    .settings_size = sizeof(struct flags_request),
    .run = run_flags,
};
