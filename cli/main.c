#include "base/file.h"
#include "base/version.h"
#include "cli/drop_in/drop_in.h"
#include "cli/frame/command.h"
#include "cli/frame/help.h"
#include "cli/frame/print.h"
#include "toolchain/optimize/wrapper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void stop_for_lack_of_memory(void)
{
    fputs("hotfeed: error: out of memory\n  Raise the memory limit, or use a smaller input.\n", stderr);
    _exit(command_failure_status());
}

static void do_nothing(int number)
{
    (void)number;
}

/* A write past `ulimit -f` should fail as on a full disk. Unlike SIG_IGN, a handler is not passed on to a command. */
static void survive_file_size_limit(void)
{
    struct sigaction old;
    if (sigaction(SIGXFSZ, NULL, &old) == 0 && old.sa_handler != SIG_IGN)
        sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
}

static int dispatch(char *const *arguments)
{
    if (!arguments[0]) {
        help_print_overview(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        print_result("hotfeed %s", hotfeed_version);
        return STATUS_SUCCESS;
    }
    bool help =
        strcmp(arguments[0], "help") == 0 || strcmp(arguments[0], "--help") == 0 || strcmp(arguments[0], "-h") == 0;
    const char *name = arguments[help];
    if (!name) {
        help_print_overview(stdout);
        return STATUS_SUCCESS;
    }
    for (const struct command *const *command = all_commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return command_main(*command, help ? (char *[]){"--help", NULL} : arguments + 1);
    const struct drop_in_tool *tool = drop_in_find(name);
    if (tool)
        return drop_in_main(tool, help ? (char *[]){"--help", NULL} : arguments + 1);
    return command_usage_error(error_new("unknown command '%s'", name));
}

int main(int argc, char **argv)
{
    memory_on_exhaustion(stop_for_lack_of_memory);
    if (argc > 0 && wrapper_takes_name(path_base_name(argv[0]))) {
        struct error *error = wrapper_run(argv, getenv(WRAPPER_VARIABLE), getenv("PATH"));
        return error ? print_failure(error, STATUS_NOT_FOUND) : STATUS_SUCCESS;
    }
    survive_file_size_limit();
    const struct drop_in_tool *tool = argc > 0 ? drop_in_find(path_base_name(argv[0])) : NULL;
    int status = tool ? drop_in_main(tool, argv + 1) : dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout))
        return print_failure(error_from_errno(errno, "cannot write standard output"), command_failure_status());
    return status;
}
