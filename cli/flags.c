/* hotfeed flags: the compiler flags for a profiled build or a release build. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/compiler.h"
#include "cli/print.h"
#include "emit/profile_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OLDEST_CLANG_VERSION = 14
};

struct flags_settings {
    const char *compiler, *profile;
};

enum flag_use {
    IN_EVERY_BUILD, /* a release build can then be profiled in its turn */
    IN_RELEASE,
    BEFORE_PROFILE_PATH,
};

static const struct compiler_flag {
    const char *text;
    enum flag_use use;
} clang_flags[] = {
    /* One line serves commands that compile, assemble or link. Each ignores a part, which -Werror must not mind. */
    {"--start-no-unused-arguments", IN_EVERY_BUILD},
    /* -gline-tables-only would be enough, but would take the variables and types away from an earlier -g. */
    {"-g", IN_EVERY_BUILD},
    {"-fdebug-info-for-profiling", IN_EVERY_BUILD},
    {"-funique-internal-linkage-names", IN_EVERY_BUILD},
    /* ccache would move the -Wl, and -Xlinker spellings out of the brackets. */
    {"--for-linker=--build-id", IN_EVERY_BUILD},
    {"-fprofile-sample-use=", BEFORE_PROFILE_PATH},
    /* Flow inference fills in the blocks that sampling missed. */
    {"-mllvm -sample-profile-use-profi", IN_RELEASE},
    {"--end-no-unused-arguments", IN_EVERY_BUILD},
};

/* hotfeed's readers undo compression and UTF-16, which a compiler does not. */
static struct error *check_stored_plainly(const char *path, struct input *input)
{
    uint8_t stored[4];
    struct byte_span decoded;
    TRY(input_peek(input, sizeof stored, &decoded));
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0 && read(descriptor, stored, sizeof stored) == sizeof stored && decoded.size >= sizeof stored &&
        memcmp(stored, decoded.bytes, sizeof stored) == 0)
        return NULL;
    return error_detail(error_new("%s is compressed or re-encoded, so the compiler cannot read it", path),
                        "Unpack it, or save it as UTF-8 without a byte order mark.");
}

static struct error *check_content(const char *path, struct input *input)
{
    bool is_profile = false;
    TRY(profile_file_detect(input, &is_profile));
    if (!is_profile) {
        CLEANUP(buffer_deinit) struct buffer word = {0};
        text_append_shell_word(&word, path);
        return error_detail(error_new("%s is not a sample profile", path),
                            "If it is a recording, make a profile of it: hotfeed convert -o app.prof %s",
                            buffer_as_string(&word));
    }
    TRY(check_stored_plainly(path, input));
    CLEANUP(profile_deinit) struct profile profile = {0};
    return profile_file_read(input, &profile, NULL);
}

static struct error *check_profile(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_detail(error_from_errno(errno, "cannot read the profile %s", path),
                            "Make one with: hotfeed profile -o PROFILE -- PROGRAM [ARGUMENT...]");
    if (!S_ISREG(status.st_mode) || strcmp(path, "-") == 0)
        return error_detail(error_new("the profile %s is not a regular file", path),
                            "The compiler opens it once for each source file, so pass a file to --use.");
    struct input *input = NULL;
    TRY(error_detail(input_open(path, &input), "Pass a readable profile, as 'hotfeed profile' writes it."));
    struct error *error = check_content(path, input);
    input_destroy(input);
    return error;
}

/* An absolute path where one will do, since builds change directory. */
static struct error *name_profile(const char *given, char **name)
{
    AUTO_FREE char *directory = realpath(".", NULL);
    AUTO_FREE char *inside = string_format("%s/", directory ? directory : ".");
    AUTO_FREE char *joined = string_format("%s%s", *given == '/' ? "" : inside, given);
    AUTO_FREE char *resolved = realpath(given, NULL);
    const char *relative = text_starts_with(joined, inside) ? joined + strlen(inside) : NULL;
    const char *spellings[] = {joined, resolved, relative};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (!spellings[i] || !text_is_plain_word(spellings[i]))
            continue;
        *name = string_copy(spellings[i]);
        if (**name != '/')
            print_note("the shell would split or expand this directory's path, so the flags work only from here");
        return NULL;
    }
    return error_detail(error_new("the shell would split or expand the profile's path, '%s'", given),
                        "Copy or link the profile to a path without spaces or special characters, and pass that.");
}

static void print_flags(const char *profile_name)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (const struct compiler_flag *flag = clang_flags; flag < clang_flags + COUNT_OF(clang_flags); flag++)
        if (flag->use == IN_EVERY_BUILD || profile_name)
            buffer_format(&line, "%s%s%s", line.count ? " " : "", flag->text,
                          flag->use == BEFORE_PROFILE_PATH ? profile_name : "");
    print_result("%s", buffer_as_string(&line));
}

static struct error *answer(const struct flags_settings *settings)
{
    struct compiler compiler;
    TRY(compiler_identify(settings->compiler, &compiler));
    if (compiler.version < OLDEST_CLANG_VERSION)
        return error_detail(error_new("'%s' is clang %u, which is too old", settings->compiler, compiler.version),
                            "Use clang %d or newer.", OLDEST_CLANG_VERSION);
    AUTO_FREE char *profile_name = NULL;
    if (settings->profile) {
        TRY(check_profile(settings->profile));
        TRY(name_profile(settings->profile, &profile_name));
    }
    print_flags(profile_name);
    return NULL;
}

static int run_flags(void *untyped_settings, string_list operands)
{
    const struct flags_settings *settings = untyped_settings;
    if (operands.count)
        return command_usage_error(error_new("unexpected argument '%s'", operands.items[0]));
    if (!settings->compiler || !settings->compiler[strspn(settings->compiler, " ")])
        return command_usage_error(error_new("name the compiler, as in --compiler clang"));
    struct error *error = answer(settings);
    return error ? print_failure(error, STATUS_FAILURE) : STATUS_SUCCESS;
}

static const struct command_option flags_options[] = {
    {.name = "compiler",
     .type = OPTION_TEXT,
     .field = offsetof(struct flags_settings, compiler),
     .value = "CC",
     .help = "The compiler's name or path; clang 14 or newer."},
    {.name = "use",
     .type = OPTION_TEXT,
     .field = offsetof(struct flags_settings, profile),
     .value = "PROFILE",
     .help = "Print the flags for the release build, which applies this profile."},
    {0},
};

const struct command flags_command = {
    .name = "flags",
    .summary = "Print the compiler flags for a profiled build or a release build",
    .usage = "--compiler CC [--use PROFILE]",
    .description = "Prints one line of flags, which suits commands that compile, link or do both. Without --use they "
                   "add the debug info that a profile is made from. With --use they also apply the profile, and the "
                   "result can be profiled again. Choose the optimization level yourself, the same for both builds.",
    .examples = "clang -O2 $(hotfeed flags --compiler clang) app.c -o app\n"
                "clang -O2 $(hotfeed flags --compiler clang --use app.prof) app.c -o app",
    .groups = {{.title = "Options", .options = flags_options}},
    .settings_size = sizeof(struct flags_settings),
    .run = run_flags,
};
