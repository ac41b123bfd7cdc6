#include "toolchain/flags/flags.h"

#include "base/file.h"
#include "base/text.h"
#include "toolchain/edits.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* An absolute path where one will do, since builds change directory. Leaves *name NULL if none is given. */
static struct error *name_file(const char *given, bool will_quote, char **name, struct warnings *warnings)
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
            warnings_note(
                warnings,
                error_new("the shell would split or expand this directory's path, so the flags work only from here"));
        return NULL;
    }
    return error_detail(error_new("the shell would split or expand the path '%s'", given),
                        "Copy or link the file to a path without spaces or special characters, or add --quote.");
}

static bool lists_unique_names(const char *path)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    return path && file_is_regular(path) && file_try_read(path, &text) && strstr(buffer_as_string(&text), ".__uniq.");
}

struct error *flags_write_line(const struct flags_request *settings, struct buffer *line, struct warnings *warnings)
{
    struct compiler compiler;
    TRY(compiler_identify(settings->compiler, &compiler));
    struct build_request request = settings->request;
    CLEANUP(profile_deinit) struct profile content = {0};
    if (request.profile)
        TRY(profile_traits_read(request.profile, &compiler, &content, &request.traits));
    AUTO_FREE char *moved = request.profile && !settings->ignores_edits
                                ? edits_write_profile(request.profile, &content, settings->source_maps, warnings)
                                : NULL;

    AUTO_FREE char *profile = NULL;
    AUTO_FREE char *clusters = NULL;
    AUTO_FREE char *symbol_order = NULL;
    TRY(name_file(moved ? moved : request.profile, settings->quote, &profile, warnings));
    TRY(name_file(request.clusters, settings->quote, &clusters, warnings));
    TRY(name_file(request.symbol_order, settings->quote, &symbol_order, warnings));
    request.unique_names |= lists_unique_names(request.clusters) || lists_unique_names(request.symbol_order);
    request.profile = profile;
    request.clusters = clusters;
    request.symbol_order = symbol_order;

    CLEANUP(string_vector_deinit) string_vector flags = {0};
    TRY(flags_choose(&compiler, &request, &flags, warnings));
    for (size_t i = 0; i < flags.count; i++) {
        buffer_text(line, i ? " " : "");
        (settings->quote ? text_append_shell_word : buffer_text)(line, flags.items[i]);
    }
    return NULL;
}
