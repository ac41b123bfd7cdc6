#include "toolchain/optimize/wrapper.h"

#include "base/file.h"
#include "base/md5.h"
#include "base/text.h"
#include "toolchain/flags/flags.h"
#include "toolchain/optimize/build_notes.h"
#include "toolchain/optimize/invocation.h"
#include "toolchain/optimize/own_profiles.h"
#include "toolchain/optimize/tool_names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <wordexp.h>

/* The first byte of a compiler's saved answer. Its flags for compiling follow, and on a second line those for LTO. */
enum {
    ANSWER_WHOLE = '+',
    ANSWER_LACKING = '-',
};

bool wrapper_takes_name(const char *name)
{
    return tool_is_wrapped(name) || strcmp(name, WRAPPER_LAUNCHER) == 0 || strcmp(name, "cmake") == 0;
}

static char *path_without_wrappers(const char *search_path)
{
    CLEANUP(buffer_deinit) struct buffer kept = {0};
    AUTO_FREE char *copy = string_copy(search_path ? search_path : "/usr/bin:/bin");
    for (char *rest = copy; rest;) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *mark = string_format("%s/" WRAPPER_LAUNCHER, folder);
        if (access(mark, F_OK) != 0)
            buffer_format(&kept, "%s%s", kept.count ? ":" : "", *folder ? folder : ".");
    }
    return string_copy(buffer_as_string(&kept));
}

char *wrapper_find_program(const char *name, const char *search_path)
{
    AUTO_FREE char *folders = path_without_wrappers(search_path);
    for (char *rest = folders; rest;) {
        AUTO_FREE char *path = string_format("%s/%s", strsep(&rest, ":"), name);
        if (file_is_regular(path) && access(path, X_OK) == 0 && !file_is_same(path, "/proc/self/exe"))
            return string_copy(path);
    }
    return NULL;
}

static bool write_lines(struct flags_request request, const char *build, struct buffer *answer)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(buffer_deinit) struct buffer line = {0}, link_line = {0};
    struct error *error = flags_write_line(&request, &line, &warnings);
    request.request.link = true;
    error = error ? error : flags_write_line(&request, &link_line, &warnings);
    bool succeeded = !error;
    if (error)
        warnings_add(&warnings, error);
    else
        buffer_format(answer, "%s\n%s", buffer_as_string(&line), buffer_as_string(&link_line));
    VECTOR_EACH(warning, &warnings.list)
        build_notes_add(build, WRAPPER_PROBLEMS, (*warning)->message);
    return succeeded;
}

static void make_answer(const char *compiler, const char *build, struct buffer *answer)
{
    AUTO_FREE char *top = string_format("%s/" WRAPPER_TOP, build), *bolt = string_format("%s/" WRAPPER_BOLT, build);
    AUTO_FREE char *link = string_format("%s/" WRAPPER_PROFILE, build), *profile = realpath(link, NULL);
    AUTO_FREE char *training = string_format("%s/" WRAPPER_TRAINING, build);
    struct flags_request request = {
        .compiler = compiler,
        .request = {.profile = profile, .bolt = access(bolt, F_OK) == 0, .training = access(training, F_OK) == 0},
        .quote = true};
    buffer_u8(answer, ANSWER_WHOLE);
    /* Edited source is sought from the top. */
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    bool has_moved = here >= 0 && chdir(top) == 0;
    if (!write_lines(request, build, answer)) {
        /* A second compiler, as for the build's own tools, cannot read the first one's profile. */
        answer->items[0] = ANSWER_LACKING;
        request.request.profile = NULL;
        write_lines(request, build, answer);
    }
    if (has_moved && fchdir(here) != 0)
        answer->count = 0;
}

/* Asking runs the compiler and reads the profile, so the first wrapper does it for all. */
static void find_answer(const char *compiler, const char *build, struct buffer *answer)
{
    AUTO_FREE char *path = string_format("%s/flags-%016" PRIx64, build, md5_low_64(compiler, strlen(compiler)));
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || flock(file, LOCK_EX) != 0 || (file_try_read(path, answer) && answer->count))
        return;
    make_answer(compiler, build, answer);
    if (file_write_all(file, answer->items, answer->count) != 0)
        unlink(path);
}

/* An option for the linker would make a link of a command that precompiles a header. */
static void add_words(string_vector *command, const char *line, bool links)
{
    wordexp_t words;
    if (wordexp(line, &words, WRDE_NOCMD) != 0)
        return;
    for (size_t i = 0; i < words.we_wordc; i++)
        if (links ||
            !(text_starts_with(words.we_wordv[i], "-Wl,") || text_starts_with(words.we_wordv[i], "--for-linker=")))
            VECTOR_PUSH(command, string_copy(words.we_wordv[i]));
    wordfree(&words);
}

/* The flags come last, where they overrule the build's own. */
static void add_flags(string_vector *command, const struct invocation *invocation, const char *build)
{
    CLEANUP(buffer_deinit) struct buffer answer = {0};
    const char *compiler = command->items[0];
    AUTO_FREE char *here = realpath(".", NULL);
    AUTO_FREE char *absolute =
        *compiler == '/' || !here ? string_copy(compiler) : string_format("%s/%s", here, compiler);
    find_answer(absolute, build, &answer);
    if (answer.count <= 1)
        return;
    char *link_line = (char *)buffer_as_string(&answer) + 1;
    const char *line = strsep(&link_line, "\n");
    bool is_lto_link = invocation->links && invocation->uses_lto && link_line && strcmp(line, link_line) != 0;
    if (!is_lto_link || invocation->sources.count)
        add_words(command, line, invocation->links);
    if (is_lto_link)
        add_words(command, link_line, true);
    if (answer.items[0] != ANSWER_WHOLE)
        return;
    VECTOR_EACH(source, &invocation->sources) {
        build_notes_add(build, WRAPPER_COMPILED, *source);
        if (invocation->optimizes)
            build_notes_add(build, WRAPPER_OPTIMIZED, *source);
    }
    own_profiles_apply(command, invocation->links, build);
}

/* Passes over launchers and, in a build of ours, caches, whose servers may run without our environment. */
static char *const *skip_to_compiler(char *const *arguments, bool is_in_build)
{
    while (arguments[1] && *arguments[1] != '-' &&
           (strcmp(path_base_name(*arguments), WRAPPER_LAUNCHER) == 0 ||
            (is_in_build && tool_is_cache(path_base_name(*arguments)))))
        arguments++;
    return arguments;
}

static char *find_compiler(const char *word, const char *search_path)
{
    if (strchr(word, '/') && !file_is_same(word, "/proc/self/exe"))
        return string_copy(word);
    return wrapper_find_program(path_base_name(word), search_path);
}

/* CMake must not find wrappers: it drops its cache when a compiler's path changes. The interceptor serves it. */
static struct error *run_cmake(const char *cmake, char *const *arguments, const char *plain_path)
{
    AUTO_VECTOR string_list command = {0};
    VECTOR_PUSH(&command, cmake);
    for (size_t i = 1; arguments[i]; i++)
        VECTOR_PUSH(&command, arguments[i]);
    VECTOR_PUSH(&command, NULL);
    if (!arguments[1] || strcmp(arguments[1], "--build") != 0)
        setenv("PATH", plain_path, 1);
    execv(cmake, (char *const *)command.items);
    return error_from_errno(errno, "cannot run %s", cmake);
}

struct error *wrapper_run(char *const *arguments, const char *build, const char *search_path)
{
    AUTO_FREE char *folder = build && access(build, W_OK) == 0 ? string_copy(build) : NULL;
    AUTO_FREE char *path = path_without_wrappers(search_path);
    arguments = skip_to_compiler(arguments, folder != NULL);
    AUTO_FREE char *compiler = find_compiler(*arguments, path);
    if (!compiler)
        return error_from_errno(ENOENT, "cannot find %s on PATH", path_base_name(*arguments));
    if (strcmp(path_base_name(compiler), "cmake") == 0)
        return run_cmake(compiler, arguments, path);
    /* What the compiler starts, as ccache's links and rustc do, must not get the flags again. */
    setenv("PATH", path, 1);
    unsetenv(WRAPPER_VARIABLE);

    bool is_strip = tool_has_stem(path_base_name(compiler), "strip");
    if (folder && is_strip && arguments_only_strip(arguments + 1))
        return NULL;
    CLEANUP(invocation_deinit) struct invocation invocation = invocation_read(arguments + 1);
    bool gets_flags = folder && !is_strip && !tool_is_cache(path_base_name(compiler)) &&
                      (invocation.sources.count || invocation.links);
    CLEANUP(string_vector_deinit) string_vector command = {0};
    VECTOR_PUSH(&command, string_copy(compiler));
    size_t i = 1;
    for (; arguments[i] && strcmp(arguments[i], "--") != 0; i++) {
        bool is_drivers = gets_flags && !text_starts_with(arguments[i - 1], "-X");
        char *word = is_drivers ? argument_without_stripping(arguments[i]) : string_copy(arguments[i]);
        if (word)
            VECTOR_PUSH(&command, word);
    }
    if (gets_flags)
        add_flags(&command, &invocation, folder);
    for (; arguments[i]; i++)
        VECTOR_PUSH(&command, string_copy(arguments[i]));
    VECTOR_PUSH(&command, NULL);
    execv(compiler, command.items);
    return error_from_errno(errno, "cannot run %s", compiler);
}
