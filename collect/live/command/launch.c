#include "collect/live/command/launch.h"

#include "base/clock.h"
#include "collect/live/processes.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const double grace_seconds = 5;

static _Noreturn void run_command(int socket, const char *const *arguments, const struct signal_watch *signals)
{
    if (socket_receive_number(socket)) {
        signal_watch_restore(signals);
        execvp(arguments[0], (char *const *)arguments);
        socket_send_number(socket, errno);
    }
    _exit(EXIT_FAILURE);
}

struct error *launch_init(struct launch *launch, const char *const *arguments, const struct signal_watch *signals)
{
    *launch = (struct launch){.name = arguments[0]};
    TRY(forked_init(&launch->command));
    if (!launch->command.pid)
        run_command(launch->command.socket, arguments, signals);
    return job_init(&launch->job, launch->command.pid);
}

struct error *launch_release(struct launch *launch)
{
    socket_send_number(launch->command.socket, 1);
    launch->exec_error = socket_receive_number(launch->command.socket);
    if (!launch->exec_error)
        return NULL;
    struct error *error = error_from_errno(launch->exec_error, "cannot run %s", launch->name);
    if (launch->exec_error == ENOENT)
        error_detail(error, "Check the name. A program in the current directory needs ./ before it.");
    return error;
}

/* Only peeks, until it sees an exit: the report of a ptrace stop belongs to the thread that asked for the stop. */
bool launch_has_ended(struct launch *launch)
{
    struct forked *command = &launch->command;
    if (!command->pid)
        return true;
    job_tend(&launch->job);
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)command->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid ||
        (info.si_code != CLD_EXITED && info.si_code != CLD_KILLED && info.si_code != CLD_DUMPED))
        return false;
    launch->status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    waitpid(command->pid, NULL, WNOHANG);
    close(command->socket);
    command->pid = 0;
    job_settle(&launch->job);
    return true;
}

static bool command_also_got(const struct launch *launch, int number)
{
    return getpgid(launch->command.pid) == launch->job.group && job_also_got(&launch->job, number);
}

/* As descriptors, which unlike IDs cannot come to mean another process. There are none before Linux 5.3. */
static descriptor_vector open_descendants(pid_t command)
{
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    VECTOR_PUSH(&pids, (uint64_t)command);
    process_add_descendants(&pids);
    descriptor_vector descendants = {0};
    VECTOR_EACH(pid, &pids) {
        int descriptor = (pid_t)*pid == command ? -1 : (int)syscall(SYS_pidfd_open, (pid_t)*pid, 0);
        if (descriptor >= 0)
            VECTOR_PUSH(&descendants, descriptor);
    }
    return descendants;
}

/* Returns the last signal sent, or 0. */
static int wait_and_insist(struct launch *launch, int received, struct signal_watch *signals)
{
    /* A program may take Ctrl-C for something else than an end, so SIGTERM follows it. */
    int after_grace = !received ? SIGKILL : received == SIGTERM ? 0 : SIGTERM, sent = 0;
    for (double start = seconds_now(); !launch_has_ended(launch);) {
        poll(&(struct pollfd){.fd = signals->descriptor, .events = POLLIN}, 1, 100);
        double waited = seconds_now() - start;
        /* One request can arrive twice in quick succession, as from timeout(1). */
        if (signal_watch_take(signals) && waited > 1) {
            kill(launch->command.pid, sent = SIGKILL);
        } else if (after_grace && waited > grace_seconds) {
            kill(launch->command.pid, sent = after_grace);
            after_grace = 0;
        }
    }
    return sent;
}

void launch_end(struct launch *launch, int received, struct signal_watch *signals)
{
    if (launch_has_ended(launch))
        return;
    CLEANUP(descriptor_vector_deinit) descriptor_vector descendants = open_descendants(launch->command.pid);
    bool group_was_told = received && command_also_got(launch, received);
    if (!group_was_told)
        kill(launch->command.pid, received ? received : SIGTERM);
    /* A stopped process would never act on it. */
    kill(launch->command.pid, SIGCONT);
    kill(-launch->job.group, SIGCONT);
    int insisted = wait_and_insist(launch, received, signals);
    /* A shell script dies without passing the signal on, which would leave the real program running. */
    VECTOR_EACH(descendant, &descendants)
        if (!group_was_told || insisted)
            syscall(SYS_pidfd_send_signal, *descendant, insisted ? insisted : SIGTERM, NULL, 0);
}

void launch_deinit(struct launch *launch)
{
    forked_deinit(&launch->command);
    job_deinit(&launch->job);
}
