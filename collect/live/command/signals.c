#include "collect/live/command/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct error *signal_watch_init(struct signal_watch *watch, bool with_user_signal)
{
    /* SIGPIPE and SIGXFSZ are here so that a write fails with an error, and does not end the process. */
    static const int always[] = {SIGINT, SIGTERM, SIGCHLD, SIGPIPE, SIGXFSZ};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        sigaddset(&watched, always[i]);
    if (with_user_signal)
        sigaddset(&watched, SIGUSR2);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&watched, SIGHUP);

    watch->descriptor = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    if (watch->descriptor < 0)
        return error_from_errno(errno, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &watched, &watch->original_mask);
    /* With SIGCHLD ignored, the kernel would throw the command's status away. */
    struct sigaction on_exit_only = {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP};
    sigaction(SIGCHLD, &on_exit_only, &watch->original_child_action);
    return NULL;
}

int signal_watch_take(struct signal_watch *watch)
{
    int stop = 0;
    for (struct signalfd_siginfo info; read(watch->descriptor, &info, sizeof info) == sizeof info;) {
        watch->saw_user_signal |= info.ssi_signo == SIGUSR2;
        if (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP)
            stop = (int)info.ssi_signo;
    }
    return stop;
}

void signal_watch_restore(const struct signal_watch *watch)
{
    sigaction(SIGCHLD, &watch->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &watch->original_mask, NULL);
}

void signal_watch_deinit(struct signal_watch *watch)
{
    if (watch->descriptor < 0)
        return;
    signal_watch_take(watch);
    signal_watch_restore(watch);
    close(watch->descriptor);
    watch->descriptor = -1;
}
