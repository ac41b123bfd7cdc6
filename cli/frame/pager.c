#include "cli/frame/pager.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SHELL_CANNOT_RUN = 126,
    SHELL_NOT_FOUND = 127,
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool is_capable_terminal(void)
{
    return isatty(STDOUT_FILENO) && strcmp(variable("TERM"), "dumb") != 0;
}

struct terminal_style pager_style(bool is_standard_output)
{
    const char *locale = *variable("LC_ALL")     ? variable("LC_ALL")
                         : *variable("LC_CTYPE") ? variable("LC_CTYPE")
                                                 : variable("LANG");
    struct terminal_style style = {.has_unicode = strcasestr(locale, "UTF-8") || strcasestr(locale, "UTF8")};
    if (!is_standard_output)
        return style;
    style.has_colour = is_capable_terminal() && !*variable("NO_COLOR");
    struct winsize size;
    long columns = strtol(variable("COLUMNS"), NULL, 10);
    if (columns > 0)
        style.width = (size_t)columns;
    else if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        style.width = size.ws_col;
    return style;
}

/* Returns its process, or 0. */
static pid_t start_pager(char *const *command, int input)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return 0;
    pid_t pager = 0;
    if (posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) != 0 ||
        posix_spawnp(&pager, command[0], &actions, NULL, command, environ) != 0)
        pager = 0;
    posix_spawn_file_actions_destroy(&actions);
    return pager;
}

/* False if the pager could not run. One that is left early is no failure. */
static bool page(char *const *command, const struct buffer *text)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t pager = start_pager(command, ends[0]);
    close(ends[0]);
    if (!pager) {
        close(ends[1]);
        return false;
    }
    /* Ctrl-C is for the pager, which must not be left with the terminal while the shell takes it back. */
    struct sigaction ignore = {.sa_handler = SIG_IGN}, old_pipe, old_interrupt;
    sigaction(SIGPIPE, &ignore, &old_pipe);
    sigaction(SIGINT, &ignore, &old_interrupt);
    (void)file_write_all(ends[1], text->items, text->count);
    close(ends[1]);
    int status = 0;
    while (waitpid(pager, &status, 0) < 0 && errno == EINTR)
        continue;
    sigaction(SIGPIPE, &old_pipe, NULL);
    sigaction(SIGINT, &old_interrupt, NULL);
    return !WIFEXITED(status) || (WEXITSTATUS(status) != SHELL_CANNOT_RUN && WEXITSTATUS(status) != SHELL_NOT_FOUND);
}

struct error *pager_show(const struct buffer *text)
{
    /* less is to quit if one screen holds all, pass colours on, and leave the text on the screen. */
    setenv("LESS", "FRX", 0);
    /* As for man and git, PAGER is a shell command, and an empty one asks for no pager. */
    AUTO_FREE char *chosen = getenv("PAGER") ? string_copy(variable("PAGER")) : NULL;
    char *const shell[] = {"/bin/sh", "-c", chosen, NULL}, *const less[] = {"less", "-R", NULL};
    if (is_capable_terminal() && (!chosen || *chosen) && page(chosen ? shell : less, text))
        return NULL;
    return file_write_atomically("-", text->items, text->count);
}
