#include "collect/live/launch.h"

#include "base/clock.h"
#include "collect/live/processes.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WITNESS_PATIENCE_NANOSECONDS = 100 * 1000 * 1000
};

static const double grace_seconds = 5;

typedef VECTOR(int) descriptor_vector;

/* Returns in both processes, each with its end of the socket. The child has pid 0. */
static struct error *fork_with_socket(struct forked *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot start a process");
    pid_t pid = fork();
    int code = errno;
    close(ends[pid != 0]);
    if (pid < 0) {
        close(ends[0]);
        return error_from_errno(code, "cannot start a process");
    }
    *child = (struct forked){.pid = pid, .socket = ends[pid == 0]};
    return NULL;
}

static bool send_number(int socket, int number)
{
    return send(socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number;
}

/* 0 if the other side has closed its end. */
static int receive_number(int socket)
{
    int number = 0;
    return TEMP_FAILURE_RETRY(read(socket, &number, sizeof number)) == sizeof number ? number : 0;
}

/*
 * A signal does not say whether it was sent to a process or to its group. This process stands in the group with the
 * signals blocked, and says on request whether it got one too. It waits a little, since timeout(1) signals first its
 * child and then the group.
 */
static _Noreturn void run_witness(int socket)
{
    prctl(PR_SET_NAME, "signal-witness"); /* so that a signal sent by name does not reach it */
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (descriptor != socket)
            close(descriptor);
    int number = receive_number(socket);
    if (number) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        send_number(socket, sigtimedwait(&asked, NULL, &(struct timespec){0, WITNESS_PATIENCE_NANOSECONDS}) == number);
    }
    _exit(0);
}

static _Noreturn void run_command(int socket, const char *const *arguments, const struct signal_watch *signals)
{
    if (receive_number(socket)) {
        signal_watch_restore(signals);
        execvp(arguments[0], (char *const *)arguments);
        send_number(socket, errno);
    }
    _exit(EXIT_FAILURE);
}

struct error *launch_init(struct launch *launch, const char *const *arguments, const struct signal_watch *signals)
{
    *launch = (struct launch){.name = arguments[0]};
    TRY(fork_with_socket(&launch->witness));
    if (!launch->witness.pid)
        run_witness(launch->witness.socket);
    TRY(fork_with_socket(&launch->command));
    if (!launch->command.pid)
        run_command(launch->command.socket, arguments, signals);
    return NULL;
}

struct error *launch_release(struct launch *launch)
{
    send_number(launch->command.socket, 1);
    launch->exec_error = receive_number(launch->command.socket);
    if (!launch->exec_error)
        return NULL;
    struct error *error = error_from_errno(launch->exec_error, "cannot run %s", launch->name);
    if (launch->exec_error == ENOENT)
        error_detail(error, "Check the name. A program in the current directory needs ./ before it.");
    return error;
}

/* Only peeks, until it sees an exit: the report of a ptrace stop belongs to the thread that asked for the stop. */
static bool reap_if_ended(struct forked *child, int *status)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid ||
        (info.si_code != CLD_EXITED && info.si_code != CLD_KILLED && info.si_code != CLD_DUMPED))
        return false;
    *status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    waitpid(child->pid, NULL, WNOHANG);
    close(child->socket);
    child->pid = 0;
    return true;
}

bool launch_has_ended(struct launch *launch)
{
    return !launch->command.pid || reap_if_ended(&launch->command, &launch->status);
}

static bool command_also_got(const struct launch *launch, int number)
{
    return getpgid(launch->command.pid) == getpgrp() && send_number(launch->witness.socket, number) &&
           receive_number(launch->witness.socket);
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
static int wait_and_insist(struct launch *launch, int received, const struct signal_watch *signals)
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

void launch_end(struct launch *launch, int received, const struct signal_watch *signals)
{
    if (launch_has_ended(launch))
        return;
    descriptor_vector descendants = open_descendants(launch->command.pid);
    bool group_was_told = received && command_also_got(launch, received);
    if (!group_was_told)
        kill(launch->command.pid, received ? received : SIGTERM);
    kill(launch->command.pid, SIGCONT); /* a stopped process would never act on it */
    int insisted = wait_and_insist(launch, received, signals);
    /* A shell script dies without passing the signal on, which would leave the real program running. */
    VECTOR_EACH(descendant, &descendants) {
        if (!group_was_told || insisted)
            syscall(SYS_pidfd_send_signal, *descendant, insisted ? insisted : SIGTERM, NULL, 0);
        close(*descendant);
    }
    VECTOR_DEINIT(&descendants);
}

static void forked_deinit(struct forked *child)
{
    if (!child->pid)
        return;
    close(child->socket);
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    child->pid = 0;
}

void launch_deinit(struct launch *launch)
{
    forked_deinit(&launch->command);
    forked_deinit(&launch->witness);
}
