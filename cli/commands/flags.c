/* hotfeed flags: the compiler flags for a profiled build or a release build. */
#include "base/text.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "cli/shared/edits.h"
#include "toolchain/flags/flags_line.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct flags_settings {
    const char *compiler;
    struct build_request request;
    string_list source_maps;
    bool quote, ignores_edits;
};

/* An absolute path where one will do, since builds change directory. Leaves *name NULL if none is given. */
static struct error *name_file(const char *given, bool will_quote, char **name)
{
    if (!given)
        return NULL;
    if (access(given, R_OK) != 0)
        return error_from_errno(errno, "cannot read %s", given);
    AUTO_FREE char *directory = realpath(".", NULL);
    AUTO_FREE char *inside = string_format("%s/", directory ? directory : ".");
    AUTO_FREE char *joined = string_format("%s%s", *given == '/' ? "" : inside, given);
    AUTO_FREE char *resolved = realpath(given, NULL);
    CLEANUP(buffer_deinit) struct buffer printed = {0};
    text_append_printable(&printed, joined);
    if (will_quote && strcmp(buffer_as_string(&printed), joined) != 0)
        return error_detail(error_new("the path '%s' has a control character or is not UTF-8", joined),
                            "Copy or link the file to a plainer path, and pass that.");
    const char *relative = text_starts_with(joined, inside) ? joined + strlen(inside) : NULL;
    const char *spellings[] = {joined, resolved, relative};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (!spellings[i] || !(will_quote || text_is_plain_word(spellings[i])))
            continue;
        *name = string_copy(spellings[i]);
        if (**name != '/')
            print_note("the shell would split or expand this directory's path, so the flags work only from here");
        return NULL;
    }
    return error_detail(error_new("the shell would split or expand the path '%s'", given),
                        "Copy or link the file to a path without spaces or special characters, or add --quote.");
}

static void print_flags(const string_vector *flags, bool quote)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (size_t i = 0; i < flags->count; i++) {
        buffer_text(&line, i ? " " : "");
        (quote ? text_append_shell_word : buffer_text)(&line, flags->items[i]);
    }
    print_result("%s", buffer_as_string(&line));
}

static struct error *answer(const struct flags_settings *settings)
{
    struct compiler compiler;
    TRY(compiler_identify(settings->compiler, &compiler));
    struct build_request request = settings->request;
    CLEANUP(profile_deinit) struct profile content = {0};
    if (request.profile)
        TRY(profile_traits_read(request.profile, &compiler, &content, &request.traits));
    AUTO_FREE char *moved = request.profile && !settings->ignores_edits
                                ? edits_write_profile(request.profile, &content, settings->source_maps)
                                : NULL;

    AUTO_FREE char *profile = NULL;
    AUTO_FREE char *clusters = NULL;
    AUTO_FREE char *symbol_order = NULL;
    TRY(name_file(moved ? moved : request.profile, settings->quote, &profile));
    TRY(name_file(request.clusters, settings->quote, &clusters));
    TRY(name_file(request.symbol_order, settings->quote, &symbol_order));
    request.profile = profile;
    request.clusters = clusters;
    request.symbol_order = symbol_order;

    CLEANUP(string_vector_deinit) string_vector flags = {0};
    TRY(flags_choose(&compiler, &request, &flags));
    print_flags(&flags, settings->quote);
    return NULL;
}

static int run_flags(void *untyped_settings, string_list operands)
{
    const struct flags_settings *settings = untyped_settings;
    if (operands.count)
        return command_usage_error(error_new("unexpected argument '%s'", operands.items[0]));
    if (!settings->compiler || !settings->compiler[strspn(settings->compiler, " ")])
        return command_usage_error(error_new("name the compiler, as in --compiler clang"));
    if (settings->request.symbol_order && !settings->request.clusters)
        return command_usage_error(error_new("--symbol-order needs --clusters"));
    struct error *error = source_maps_check(settings->source_maps);
    if (error)
        return command_usage_error(error);
    error = answer(settings);
    return error ? print_failure(error, STATUS_FAILURE) : STATUS_SUCCESS;
}

#define FIELD(name) offsetof(struct flags_settings, name)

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
    .settings_size = sizeof(struct flags_settings),
    .run = run_flags,
};
