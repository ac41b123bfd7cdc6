#include "fleet/store/s3/s3_process.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LONGEST_SECONDS = 60,
    LARGEST_OUTPUT = 1 << 20,
    OPEN_PAUSE_MS = 100,
    CLOSED_PAUSE_MS = 2,
};

/* Returns 0 or an errno. The program gets neither this thread's signal settings nor the rights that recording needs. */
static int spawn(char *const *words, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0UL, 0UL, 0UL);
    int code = posix_spawnp(child, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* Takes what is there now. At the pipe's end, it is watched no longer. */
static void drain(struct pollfd *pipe_end, struct buffer *output)
{
    while (output->count <= LARGEST_OUTPUT && poll(pipe_end, 1, 0) > 0) {
        char block[4096];
        ssize_t size = TEMP_FAILURE_RETRY(read(pipe_end->fd, block, sizeof block));
        if (size > 0)
            buffer_append(output, block, (size_t)size);
        else
            pipe_end->fd = -1;
    }
}

static struct error *explain_status(const char *program, int status)
{
    if (!status)
        return NULL;
    struct error *error = WIFEXITED(status) ? error_new("%s exited with status %d", program, WEXITSTATUS(status))
                                            : error_new("%s was ended by signal %d", program, WTERMSIG(status));
    return error_detail(error, "Run it yourself to see its messages, which may hold secrets.");
}

/* Waits for the program and not for the pipe's end, which a daemon that it started may hold open. */
static struct error *collect(const char *program, pid_t child, int descriptor, struct buffer *output)
{
    struct pollfd pipe_end = {.fd = descriptor, .events = POLLIN};
    for (double deadline = seconds_now() + (double)LONGEST_SECONDS; seconds_now() < deadline;) {
        /* Where SIGCHLD is ignored there is no status, and the output alone decides. */
        int status = 0;
        bool has_ended = waitpid(child, &status, WNOHANG) != 0;
        drain(&pipe_end, output);
        if (has_ended)
            return explain_status(program, status);
        if (output->count > LARGEST_OUTPUT)
            break;
        poll(&pipe_end, 1, pipe_end.fd < 0 ? CLOSED_PAUSE_MS : OPEN_PAUSE_MS);
    }
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return output->count > LARGEST_OUTPUT ? error_new("%s printed too much", program)
                                          : error_new("%s did not end within %d s", program, LONGEST_SECONDS);
}

struct error *s3_process_run(const char *command, struct buffer *output)
{
    CLEANUP(string_vector_deinit) string_vector words = {0};
    if (!text_split_words(command, &words) || !words.count)
        return error_new("its command is empty or has an unclosed quote");
    VECTOR_PUSH(&words, NULL);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(errno, "cannot make a pipe");
    AUTO_CLOSE int reading_end = ends[0];
    pid_t child = 0;
    int code = spawn(words.items, ends[1], &child);
    close(ends[1]);
    /* A shell would take such a word for a variable, and its value may be a secret. */
    AUTO_FREE char *program = string_copy_length(words.items[0], strcspn(words.items[0], "="));
    return code ? error_from_errno(code, "cannot run %s", program) : collect(program, child, reading_end, output);
}
