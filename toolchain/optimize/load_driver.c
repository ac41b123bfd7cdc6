#include "toolchain/optimize/load_driver.h"

#include "toolchain/optimize/server.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum report {
    REPORT_NONE,
    REPORT_STARTED,
    REPORT_NEVER_READY,
    REPORT_STATUS, /* plus the load's */
};

static _Noreturn void drive(pid_t recorder, int socket, const char *load, const sigset_t *mask)
{
    struct supervisor supervisor = {0};
    prctl(PR_SET_NAME, "load-driver");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct error *error = signal_watch_init(&supervisor.signals, false);
    supervisor.signals.original_mask = *mask;
    error = error ? error : server_wait_until_ready(recorder, NULL, &supervisor);
    struct task_result result = {0};
    if (!error) {
        socket_send_number(socket, REPORT_STARTED);
        error = task_run(&(struct task_request){.arguments = SHELL_COMMAND(load)}, &supervisor, &result);
    }
    if (!supervisor.stop_signal && getppid() == recorder) {
        socket_send_number(socket, error ? REPORT_NEVER_READY : REPORT_STATUS + result.status);
        kill(recorder, SIGTERM);
    }
    error_destroy(error);
    _exit(0);
}

static void do_nothing(int number)
{
    (void)number;
}

struct error *load_driver_start(struct load_driver *driver, const char *load)
{
    pid_t recorder = getpid();
    sigset_t ending, mask;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, &mask);
    struct error *error = forked_init(&driver->process);
    if (!error && !driver->process.pid)
        drive(recorder, driver->process.socket, load, &mask);
    /* The driver's signal may come just after the recording has ended for another reason. */
    if (!error)
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                  &driver->original_action);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return error;
}

struct error *load_driver_finish(struct load_driver *driver, bool server_exited, int server_status)
{
    if (!driver->process.pid)
        return NULL;
    int socket = driver->process.socket, last = REPORT_NONE;
    /* A load may shut its server down as its last act. */
    bool is_finishing = server_exited && !server_status && poll(&(struct pollfd){socket, POLLIN, 0}, 1, 0) > 0;
    if (!is_finishing)
        kill(driver->process.pid, SIGTERM);
    for (int report; (report = socket_receive_number(socket));)
        last = report;
    forked_deinit(&driver->process);
    sigaction(SIGTERM, &driver->original_action, NULL);
    if (last > REPORT_STATUS)
        return error_new("the load failed with status %d", last - REPORT_STATUS);
    if (last == REPORT_NEVER_READY)
        return error_new("the server neither listened nor went idle, so the load did not run");
    if (server_exited && last != REPORT_STATUS)
        return server_ended_early(server_status);
    return last == REPORT_NONE ? error_new("the recording ended before the server was ready for its load") : NULL;
}
