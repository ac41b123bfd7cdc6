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
    struct error *error = source_maps_check(settings->source_maps);
    if (error)
        return command_usage_error(error);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    struct warnings warnings = {0};
    error = flags_write_line(settings, &line, &warnings);
    print_warnings(&warnings);
    if (error)
        return print_failure(error, STATUS_FAILURE);
    print_result("%s", buffer_as_string(&line));
    return STATUS_SUCCESS;
}

#define FIELD(name) offsetof(struct flags_request, name)

static const struct command_option flags_options[] = {
    {.name = "compiler",
     .type = OPTION_TEXT,
     .field = FIELD(compiler),
     .value = "CC",
     .help = "The compiler's name or path: clang 14 or newer, GCC 11 or newer, or rustc."},
    {.name = "use",
     .type = OPTION_TEXT,
     .field = FIELD(request.profile),
     .value = "PROFILE",
     .help = "Print the flags for the release build, which applies this profile."},
    {.name = "link",
     .type = OPTION_FLAG,
     .field = FIELD(request.link),
     .help = "Print the flags for the link of an LTO build, which drops -mllvm flags."},
    {.name = "quote",
     .type = OPTION_FLAG,
     .field = FIELD(quote),
     .help = "Quote the flags for a makefile or eval, so that paths may hold spaces."},
    {0},
};

static const struct command_option edit_options[] = {
    {.name = "source-map",
     .type = OPTION_LIST,
     .field = FIELD(source_maps),
     .value = "OLD=NEW",
     .help = "Look in the folder NEW for source that was profiled in OLD; may be repeated."},
    {.name = "ignore-edits",
     .type = OPTION_FLAG,
     .field = FIELD(ignores_edits),
     .help = "Read no source and write no PROFILE.edited: use the profile as it is."},
    {.name = "stale",
     .type = OPTION_FLAG,
     .field = FIELD(request.stale),
     .help = "Have LLVM match profile and source by their calls. This is for a profile that cannot follow edits, such "
             "as a merged or pulled one."},
    {0},
};

static const struct command_option kind_options[] = {
    {.name = "context",
     .type = OPTION_FLAG,
     .field = FIELD(request.context),
     .help = "Keep frame pointers, which 'hotfeed profile --context' needs."},
    {.name = "probes",
     .type = OPTION_FLAG,
     .field = FIELD(request.probes),
     .help = "Build with pseudo probes, whose profiles outlast edits better than those of lines."},
    {.name = "flow-sensitive",
     .type = OPTION_FLAG,
     .field = FIELD(request.flow_sensitive),
     .help = "Build with flow-sensitive discriminators, which also guide the code generator."},
    {0},
};

static const struct command_option layout_options[] = {
    {.name = "bolt",
     .type = OPTION_FLAG,
     .field = FIELD(request.bolt),
     .help = "Keep the relocations that BOLT needs."},
    {.name = "propeller",
     .type = OPTION_FLAG,
     .field = FIELD(request.propeller),
     .help = "Write the address map that a Propeller profile is made from."},
    {.name = "clusters",
     .type = OPTION_TEXT,
     .field = FIELD(request.clusters),
     .value = "FILE",
     .help = "Lay blocks out as this Propeller cluster file says."},
    {.name = "symbol-order",
     .type = OPTION_TEXT,
     .field = FIELD(request.symbol_order),
     .value = "FILE",
     .help = "Link with lld, in the symbol order that goes with the clusters."},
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
    .groups = {{.title = "Options", .options = flags_options},
               {.title = "When the source was edited", .options = edit_options},
               {.title = "Kinds of profiled build", .options = kind_options},
               {.title = "Layout after the link", .options = layout_options}},
    .settings_size = sizeof(struct flags_request),
    .run = run_flags,
};
