#include "cli/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REFERENCE_CLANG_VERSION = 19,
    BANNER_BYTES = 4096,
};

/* Returns 0 or an errno. */
static int spawn_version_query(const char *command, int output, pid_t *child)
{
    AUTO_FREE char *copy = string_copy(command);
    const char *separators = access(command, X_OK) == 0 ? "" : " ";
    VECTOR(char *) words = {0};
    for (char *rest = copy; rest;) {
        char *word = strsep(&rest, separators);
        if (*word)
            VECTOR_PUSH(&words, word);
    }
    VECTOR_PUSH(&words, "--version");
    VECTOR_PUSH(&words, NULL);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int code = posix_spawnp(child, words.items[0], &actions, NULL, words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    VECTOR_DEINIT(&words);
    return code;
}

/* Fills the zeroed banner with the start of what the command prints. Returns 0 or an errno. */
static int read_banner(const char *command, char banner[BANNER_BYTES])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    pid_t child = 0;
    int code = spawn_version_query(command, ends[1], &child);
    close(ends[1]);
    for (size_t size = 0; !code && size < BANNER_BYTES - 1;) {
        ssize_t got = read(ends[0], banner + size, BANNER_BYTES - 1 - size);
        if (got <= 0)
            break;
        size += (size_t)got;
    }
    close(ends[0]);
    if (!code)
        waitpid(child, NULL, 0);
    return code;
}

struct error *compiler_identify(const char *command, struct compiler *compiler)
{
    char banner[BANNER_BYTES] = "";
    int code = read_banner(command, banner);
    if (code == ENOENT && (strcmp(command, "clang") == 0 || strcmp(command, "clang++") == 0)) {
        *compiler = (struct compiler){.family = COMPILER_CLANG, .version = REFERENCE_CLANG_VERSION};
        return NULL;
    }
    if (code)
        return error_detail(error_from_errno(code, "cannot run the compiler '%s'", command),
                            "Pass the name or the path of an installed clang to --compiler.");

    static const char marker[] = "clang version ";
    const char *found = strstr(banner, marker);
    if (!found) {
        struct error *error = error_new("'%s' is not clang, the only compiler that is supported", command);
        if (*banner)
            error_detail(error, "its --version says: %.*s", (int)strcspn(banner, "\n"), banner);
        return error_detail(error, "Build with clang, and pass it to --compiler.");
    }
    unsigned long version = strtoul(found + strlen(marker), NULL, 10);
    *compiler = (struct compiler){.family = COMPILER_CLANG, .version = (unsigned)MIN_OF(version, UINT_MAX)};
    return NULL;
}
