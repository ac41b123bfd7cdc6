#include "toolchain/compiler.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REFERENCE_CLANG_VERSION = 19,
    ANSWER_BYTES = 4096,
};

static const struct {
    const char *name;
    unsigned oldest;
} families[] = {
    [COMPILER_CLANG] = {"clang", 14},
    [COMPILER_GCC] = {"GCC", 11},
    [COMPILER_RUSTC] = {"rustc with LLVM", 14},
};

struct answer {
    char text[ANSWER_BYTES]; /* the start of what the command printed */
    bool succeeded;
};

/* The question ends with NULL. Returns 0 or an errno. */
static int spawn_question(const char *command, const char *const *question, bool quiet, int output, pid_t *child)
{
    AUTO_FREE char *copy = string_copy(command);
    const char *separators = access(command, X_OK) == 0 ? "" : " ";
    AUTO_VECTOR VECTOR(char *) words = {0};
    for (char *rest = copy; rest;) {
        char *word = strsep(&rest, separators);
        if (*word)
            VECTOR_PUSH(&words, word);
    }
    for (; *question; question++)
        VECTOR_PUSH(&words, (char *)*question);
    VECTOR_PUSH(&words, NULL);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (quiet)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int code = posix_spawnp(child, words.items[0], &actions, NULL, words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* Returns 0 or an errno. */
static int ask(const char *command, const char *const *question, bool quiet, struct answer *answer)
{
    *answer = (struct answer){0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    pid_t child = 0;
    int code = spawn_question(command, question, quiet, ends[1], &child);
    close(ends[1]);
    for (size_t size = 0; !code && size < ANSWER_BYTES - 1;) {
        ssize_t got = read(ends[0], answer->text + size, ANSWER_BYTES - 1 - size);
        if (got <= 0)
            break;
        size += (size_t)got;
    }
    close(ends[0]);
    int status = 0;
    answer->succeeded = !code && waitpid(child, &status, 0) == child && status == 0;
    return code;
}

/* The first number that follows the marker, or 0. */
static unsigned number_after(const char *text, const char *marker)
{
    while ((text = strstr(text, marker))) {
        text += strlen(marker);
        if (isdigit((unsigned char)*text)) {
            unsigned long number = strtoul(text, NULL, 10);
            return (unsigned)MIN_OF(number, UINT_MAX);
        }
    }
    return 0;
}

/* GCC prints "NAME (VENDOR'S TEXT) VERSION" under any name. The other GNU programs put "GNU" first in the brackets. */
static unsigned gcc_version(const char *banner)
{
    bool is_gcc = strstr(banner, "(GCC)") || (strstr(banner, "Free Software Foundation") && !strstr(banner, "(GNU "));
    AUTO_FREE char *first_line = string_format("%.*s", (int)strcspn(banner, "\n"), banner);
    return is_gcc ? number_after(first_line, ") ") : 0;
}

static unsigned rustc_llvm_version(const char *command)
{
    struct answer answer;
    ask(command, (const char *[]){"--version", "--verbose", NULL}, true, &answer);
    return number_after(answer.text, "LLVM version: ");
}

static struct error *read_banner(const char *banner, struct compiler *compiler)
{
    if (text_starts_with(banner, "rustc ")) {
        compiler->family = COMPILER_RUSTC;
        compiler->version = rustc_llvm_version(compiler->command);
    } else if (strstr(banner, "clang version ")) {
        compiler->family = COMPILER_CLANG;
        compiler->version = number_after(banner, "clang version ");
    } else {
        compiler->family = COMPILER_GCC;
        compiler->version = gcc_version(banner);
    }
    if (compiler->version)
        return NULL;
    struct error *error = error_new("'%s' is not clang, GCC or rustc", compiler->command);
    if (*banner)
        error_detail(error, "its --version says: %.*s", (int)strcspn(banner, "\n"), banner);
    return error_detail(error, "Build with one of them, and pass it to --compiler.");
}

struct error *compiler_identify(const char *command, struct compiler *compiler)
{
    *compiler = (struct compiler){.command = command, .family = COMPILER_CLANG, .version = REFERENCE_CLANG_VERSION};
    struct answer banner;
    int code = ask(command, (const char *[]){"--version", NULL}, false, &banner);
    if (code == ENOENT && (strcmp(command, "clang") == 0 || strcmp(command, "clang++") == 0))
        return NULL;
    if (code)
        return error_detail(error_from_errno(code, "cannot run the compiler '%s'", command),
                            "Pass the name or the path of an installed clang, GCC or rustc to --compiler.");
    TRY(read_banner(banner.text, compiler));

    const char *name = families[compiler->family].name;
    unsigned oldest = families[compiler->family].oldest;
    if (compiler->version < oldest)
        return error_detail(error_new("'%s' is %s %u, which is too old", command, name, compiler->version),
                            "Use %s %u or newer.", name, oldest);
    return NULL;
}

bool compiler_rustc_accepts(const struct compiler *compiler, const char *option)
{
    struct answer answer;
    ask(compiler->command, (const char *[]){option, "--print=sysroot", NULL}, true, &answer);
    return answer.succeeded;
}
