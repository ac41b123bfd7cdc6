#include "collect/live/command/relay.h"

#include "base/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Between two signals of one request: timeout(1) signals first its child and then the group. */
    PATIENCE_MILLISECONDS = 100,
    SWEEP_MILLISECONDS = 20, /* for a service manager to signal each process in turn */
};

enum witness_order {
    WITNESS_ORPHANED, /* the socket was closed */
    WITNESS_CATCH_UP, /* answered by a report of signal 0 */
    WITNESS_LEAVE,
};

struct relay {
    struct relay_setup setup;
    int signals, terminal;
    sigset_t received;
    /* Of the last SIGTERM that the witness got. */
    uint32_t terminator;
    double termination_time;
};

int terminal_open(void)
{
    return open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool terminal_move(int terminal, pid_t from, pid_t to)
{
    /* A group outside our PID namespace is 0, and could never get the terminal back. */
    return from > 0 && tcgetpgrp(terminal) == from && tcsetpgrp(terminal, to) == 0;
}

/* Drops all inherited descriptors but two, so that no pipe or lock is held open. Returns one that gives signals. */
static int become_helper(const char *name, int kept, int also_kept)
{
    prctl(PR_SET_NAME, name); /* so that a signal sent by name does not reach it */
    int last = MAX_OF(kept, also_kept);
    for (int descriptor = 0; descriptor < last; descriptor++)
        if (descriptor != kept && descriptor != also_kept)
            close(descriptor);
    closefrom(last + 1);
    sigset_t all;
    sigfillset(&all);
    return signalfd(-1, &all, SFD_NONBLOCK);
}

static bool read_signal(int descriptor, struct signalfd_siginfo *info)
{
    return read(descriptor, info, sizeof *info) == sizeof *info;
}

static bool becomes_readable(int descriptor, int milliseconds)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, milliseconds) > 0;
}

void witness_run(int relay, pid_t job)
{
    int signals = become_helper("signal-witness", relay, relay);
    for (;;) {
        struct pollfd waits[] = {{.fd = relay, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
        poll(waits, COUNT_OF(waits), -1);
        for (struct signalfd_siginfo info; read_signal(signals, &info);)
            send(relay, &info, sizeof info, MSG_NOSIGNAL);
        if (!waits[0].revents)
            continue;
        int order = socket_receive_number(relay);
        /* If the recorder died while it set us up, we may still stand in its caller's group. */
        if (order == WITNESS_ORPHANED && getpgrp() != job)
            kill(0, SIGKILL);
        if (order != WITNESS_CATCH_UP)
            _exit(0);
        send(relay, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo), MSG_NOSIGNAL);
    }
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* The kernel stops no group that has no shell to continue it. Only a trial tells whether ours is one. */
static bool job_can_stop(void)
{
    pid_t trial = fork();
    if (!trial) {
        sigset_t others;
        sigfillset(&others);
        sigdelset(&others, SIGTSTP);
        signal(SIGTSTP, SIG_DFL);
        sigprocmask(SIG_SETMASK, &others, NULL);
        _exit(raise(SIGTSTP));
    }
    int status;
    if (trial < 0 || waitpid(trial, &status, WUNTRACED) != trial || !WIFSTOPPED(status))
        return false;
    kill(trial, SIGKILL);
    waitpid(trial, NULL, 0);
    return true;
}

static void tell_command(const struct relay *relay, int number)
{
    kill(-relay->setup.group, number);
}

/* The recorder ignores the two signals by which a group asks for the terminal. */
static void stop_recorder(const struct relay *relay)
{
    if (getppid() == relay->setup.recorder)
        kill(relay->setup.recorder, SIGTSTP);
}

static bool command_has_terminal(const struct relay *relay)
{
    return tcgetpgrp(relay->terminal) == relay->setup.group;
}

static void follow_command_stop(struct relay *relay, int number, bool is_from_terminal)
{
    bool asks_for_terminal = number != SIGTSTP;
    if (asks_for_terminal &&
        (terminal_move(relay->terminal, getpgrp(), relay->setup.group) || command_has_terminal(relay))) {
        relay->setup.command_wants_terminal = true;
        tell_command(relay, SIGCONT);
    } else if (!job_can_stop()) {
        /* It would ask for ever, so it gets what the kernel gives to a stopped job that loses its shell. */
        if (asks_for_terminal && is_from_terminal)
            tell_command(relay, SIGHUP);
        tell_command(relay, SIGCONT);
    } else if (is_from_terminal || command_has_terminal(relay)) { /* an editor reads Ctrl-Z, and sends it itself */
        kill(0, number);
        if (asks_for_terminal)
            stop_recorder(relay);
    }
}

/* Returns false after the last report that was asked for, or if the witness is gone. */
static bool take_report(struct relay *relay)
{
    struct signalfd_siginfo info;
    if (!read_signal(relay->setup.witness.socket, &info)) {
        relay->setup.witness = (struct forked){.socket = -1};
        return false;
    }
    int number = (int)info.ssi_signo;
    bool is_from_terminal = info.ssi_code == SI_KERNEL;
    if (number == SIGTERM) {
        relay->terminator = info.ssi_pid;
        relay->termination_time = seconds_now();
    } else if (is_stop(number) && (pid_t)info.ssi_pid != getpid()) {
        follow_command_stop(relay, number, is_from_terminal);
    } else if (is_from_terminal && number != SIGCONT) {
        kill(0, number);
    }
    return number != 0;
}

static void take_all_reports(struct relay *relay)
{
    const struct forked *witness = &relay->setup.witness;
    for (bool has_more = socket_send_number(witness->socket, WITNESS_CATCH_UP); has_more;) {
        if (becomes_readable(witness->socket, PATIENCE_MILLISECONDS))
            has_more = take_report(relay);
        else
            kill(witness->pid, SIGCONT);
    }
}

/* Whether the sender goes through all processes, and so reaches the command by itself. */
static bool terminates_each_process(struct relay *relay, uint32_t sender)
{
    double start = seconds_now();
    poll(NULL, 0, SWEEP_MILLISECONDS);
    take_all_reports(relay);
    return relay->terminator == sender && relay->termination_time > start - (double)PATIENCE_MILLISECONDS / 1e3;
}

static void follow_job_stop(struct relay *relay, int number)
{
    bool asks_for_terminal = number != SIGTSTP;
    if (asks_for_terminal &&
        (terminal_move(relay->terminal, relay->setup.group, getpgrp()) || tcgetpgrp(relay->terminal) == getpgrp())) {
        relay->setup.command_wants_terminal = false;
        kill(0, SIGCONT);
    } else if (job_can_stop()) {
        tell_command(relay, number);
        if (asks_for_terminal)
            stop_recorder(relay);
    }
}

static void pass_on_signals(struct relay *relay)
{
    for (struct signalfd_siginfo info; read_signal(relay->signals, &info);) {
        int number = (int)info.ssi_signo;
        pid_t sender = (pid_t)info.ssi_pid;
        sigaddset(&relay->received, number);
        if (number == SIGCHLD || sender == getpid() || sender == relay->setup.recorder)
            continue;
        if (number == SIGCONT && relay->setup.command_wants_terminal)
            terminal_move(relay->terminal, getpgrp(), relay->setup.group);
        if (is_stop(number))
            follow_job_stop(relay, number);
        else if (number != SIGTERM || !terminates_each_process(relay, info.ssi_pid))
            tell_command(relay, number);
    }
}

/* Returns false if the recorder is gone. */
static bool answer(struct relay *relay, int questions)
{
    int number = socket_receive_number(questions);
    take_all_reports(relay);
    pass_on_signals(relay);
    if (number > 0 && !sigismember(&relay->received, number) && becomes_readable(relay->signals, PATIENCE_MILLISECONDS))
        pass_on_signals(relay);
    return number && socket_send_number(questions, number > 0 && sigismember(&relay->received, number));
}

static void relay_until_readable(struct relay *relay, int descriptor)
{
    for (bool is_readable = descriptor < 0; !is_readable;) {
        struct pollfd waits[] = {{.fd = descriptor, .events = POLLIN},
                                 {.fd = relay->setup.witness.socket, .events = POLLIN},
                                 {.fd = relay->signals, .events = POLLIN}};
        poll(waits, COUNT_OF(waits), -1);
        if (waits[1].revents)
            take_report(relay);
        pass_on_signals(relay);
        is_readable = waits[0].revents;
    }
}

void relay_run(const struct relay_setup *setup, int questions)
{
    struct relay relay = {.setup = *setup, .signals = become_helper("signal-relay", questions, setup->witness.socket)};
    relay.terminal = terminal_open();
    sigemptyset(&relay.received);
    signal(SIGCHLD, SIG_DFL);
    int command = (int)syscall(SYS_pidfd_open, setup->command, 0); /* there is none before Linux 5.3 */
    do
        relay_until_readable(&relay, questions);
    while (answer(&relay, questions));
    /* The recorder has died, and its caller goes on. */
    relay.setup.command_wants_terminal = false;
    terminal_move(relay.terminal, setup->group, getpgrp());
    relay_until_readable(&relay, command);
    socket_send_number(relay.setup.witness.socket, WITNESS_LEAVE);
    _exit(0);
}
