#include "toolchain/optimize/task.h"

#include "base/clock.h"
#include "base/map.h"
#include "collect/live/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SOCKET = STDERR_FILENO + 1, /* the keeper's only other descriptor */
    SWEEP_MILLISECONDS = 20,
    STATUS_CANNOT_START = 127,
};

/* How long a parent has to end its children itself, and then how long all have to end. */
static const double parents_seconds = 10, grace_seconds = 30;

struct keeper {
    pid_t command; /* 0 once it has exited */
    int signals;
    struct task_result result;
    key_set told;
};

struct error *supervisor_check(struct supervisor *supervisor)
{
    if (!supervisor->stop_signal)
        supervisor->stop_signal = signal_watch_take(&supervisor->signals);
    return supervisor->stop_signal ? error_new("stopped by SIG%s", sigabbrev_np(supervisor->stop_signal)) : NULL;
}

static _Noreturn void run_command(const struct task_request *request, const struct signal_watch *signals)
{
    signal_watch_restore(signals);
    setpgid(0, 0);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    int log = request->log ? open(request->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (log >= 0) {
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
    }
    execvpe(request->arguments[0], (char *const *)request->arguments,
            request->environment ? (char *const *)request->environment : environ);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", request->arguments[0], strerror(errno));
    _exit(STATUS_CANNOT_START);
}

/* Returns whether any child is left. */
static bool reap(struct keeper *keeper)
{
    int status = 0;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        if (child != keeper->command)
            continue;
        keeper->result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        keeper->command = 0;
    }
    return child == 0;
}

/* Returns whether the socket was closed. */
static bool wait_for_news(const struct keeper *keeper, int socket, int milliseconds)
{
    struct pollfd waits[] = {{.fd = socket, .events = POLLIN}, {.fd = keeper->signals, .events = POLLIN}};
    poll(waits, COUNT_OF(waits), milliseconds);
    signal_watch_take(&(struct signal_watch){.descriptor = keeper->signals});
    return waits[0].revents;
}

/* A server ends its workers in order. A shell just dies, which makes its children ours, and the next to be told. */
static void signal_descendants(struct keeper *keeper, double waited)
{
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    VECTOR_PUSH(&pids, (uint64_t)getpid());
    process_add_descendants(&pids);
    VECTOR_EACH(item, &pids) {
        pid_t pid = (pid_t)*item;
        bool is_child = waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
        if (pid == getpid())
            continue;
        if (waited > grace_seconds) {
            kill(pid, SIGKILL);
        } else if ((is_child || waited > parents_seconds) && !MAP_FIND(&keeper->told, *item, 0)) {
            MAP_PUT(&keeper->told, *item, 0);
            kill(pid, SIGTERM);
            kill(pid, SIGCONT);
        }
    }
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static _Noreturn void keep(const struct task_request *request, int socket, const struct signal_watch *signals)
{
    /* Without a terminal, no command can be stopped for reading it, and Ctrl-C reaches them only in order. */
    setsid();
    prctl(PR_SET_NAME, "task-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    dup2(socket, SOCKET);
    closefrom(SOCKET + 1);
    fcntl(SOCKET, F_SETFD, FD_CLOEXEC);
    struct signal_watch own = {0};
    error_destroy(signal_watch_init(&own, false));
    struct keeper keeper = {.command = fork(), .signals = own.descriptor, .result.status = STATUS_CANNOT_START};
    if (!keeper.command)
        run_command(request, signals);
    while (reap(&keeper) && keeper.command && !wait_for_news(&keeper, SOCKET, -1))
        continue;
    for (double start = seconds_now(); reap(&keeper);) {
        signal_descendants(&keeper, seconds_now() - start);
        wait_for_news(&keeper, -1, SWEEP_MILLISECONDS);
    }
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    keeper.result.cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    send(SOCKET, &keeper.result, sizeof keeper.result, MSG_NOSIGNAL);
    _exit(0);
}

struct error *task_start(struct task *task, const struct task_request *request, const struct supervisor *supervisor)
{
    *task = (struct task){0};
    TRY(forked_init(&task->keeper));
    if (!task->keeper.pid)
        keep(request, task->keeper.socket, &supervisor->signals);
    return NULL;
}

bool task_has_ended(const struct task *task)
{
    return !task->keeper.pid;
}

static void take_result(struct task *task)
{
    if (TEMP_FAILURE_RETRY(read(task->keeper.socket, &task->result, sizeof task->result)) != sizeof task->result)
        task->result = (struct task_result){.status = 128 + SIGKILL};
    forked_deinit(&task->keeper);
}

struct error *task_wait(struct task *task, struct supervisor *supervisor, int milliseconds)
{
    do {
        TRY(supervisor_check(supervisor));
        if (task_has_ended(task))
            break;
        struct pollfd waits[] = {{.fd = task->keeper.socket, .events = POLLIN},
                                 {.fd = supervisor->signals.descriptor, .events = POLLIN}};
        if (poll(waits, COUNT_OF(waits), milliseconds) > 0 && waits[0].revents)
            take_result(task);
    } while (milliseconds < 0);
    return NULL;
}

void task_end(struct task *task)
{
    if (task_has_ended(task))
        return;
    shutdown(task->keeper.socket, SHUT_WR);
    take_result(task);
}

struct error *task_run(const struct task_request *request, struct supervisor *supervisor, struct task_result *result)
{
    CLEANUP(task_end) struct task task = {0};
    TRY(supervisor_check(supervisor));
    TRY(task_start(&task, request, supervisor));
    TRY(task_wait(&task, supervisor, -1));
    *result = task.result;
    return NULL;
}
