#include "collect/live/command/job.h"

#include "collect/live/command/relay.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_in_pipeline(void)
{
    struct stat status;
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fstat(descriptor, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
            return true;
    return false;
}

/* As a pager does, or a script that has started us with & and so without its input. */
static bool others_may_use_terminal(void)
{
    return getsid(0) != getpid() && (is_in_pipeline() || (getpgrp() != getpid() && !isatty(STDIN_FILENO)));
}

static struct error *join_group(pid_t process, pid_t group)
{
    return setpgid(process, group) == 0 ? NULL : error_from_errno(errno, "cannot give the command a process group");
}

static struct error *start_helpers(struct job *job, struct relay_setup *setup, const int link[2])
{
    pid_t own_group = getpgrp();
    TRY(forked_init(&job->witness));
    if (!job->witness.pid)
        witness_run(link[0], own_group);
    /* The command leads its group only if it would without us: `kill -- -$$` needs that, and setsid() the opposite. */
    pid_t leader = own_group == getpid() ? setup->command : job->witness.pid;
    TRY(join_group(leader, leader));
    TRY(join_group(leader == setup->command ? job->witness.pid : setup->command, leader));
    setup->group = leader;
    setup->witness = (struct forked){.pid = job->witness.pid, .socket = link[1]};
    TRY(forked_init(&job->relay));
    if (!job->relay.pid)
        relay_run(setup, job->relay.socket);
    return NULL;
}

static void move_terminal(pid_t from, pid_t to)
{
    AUTO_CLOSE int terminal = terminal_open();
    terminal_move(terminal, from, to);
}

struct error *job_init(struct job *job, pid_t command)
{
    *job = (struct job){0};
    struct relay_setup setup = {
        .recorder = getpid(), .command = command, .command_wants_terminal = !others_may_use_terminal()};
    int link[2];
    TRY(socket_pair_open(link));
    sigset_t all, original;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &original);
    struct error *error = start_helpers(job, &setup, link);
    sigprocmask(SIG_SETMASK, &original, NULL);
    close(link[0]);
    close(link[1]);
    TRY(error);
    job->group = setup.group;
    /* If we stopped whenever a neighbour asks for the terminal, the shell would take the whole job for stopped. */
    sigaction(SIGTTIN, &(struct sigaction){.sa_handler = SIG_IGN}, &job->original_input_action);
    sigaction(SIGTTOU, &(struct sigaction){.sa_handler = SIG_IGN}, &job->original_output_action);
    if (setup.command_wants_terminal)
        move_terminal(getpgrp(), job->group);
    return NULL;
}

static void continue_if_stopped(pid_t helper)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)helper, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid)
        kill(helper, SIGCONT);
}

void job_tend(const struct job *job)
{
    continue_if_stopped(job->witness.pid);
}

static bool ask_relay(const struct job *job, int question)
{
    continue_if_stopped(job->relay.pid);
    return socket_send_number(job->relay.socket, question) && socket_receive_number(job->relay.socket);
}

void job_settle(const struct job *job)
{
    ask_relay(job, RELAY_SETTLE);
}

bool job_also_got(const struct job *job, int number)
{
    return ask_relay(job, number);
}

void job_deinit(struct job *job)
{
    /* The witness goes first, or it would take the relay's end for that of the job. */
    forked_deinit(&job->witness);
    forked_deinit(&job->relay);
    if (!job->group)
        return;
    move_terminal(job->group, getpgrp());
    sigaction(SIGTTIN, &job->original_input_action, NULL);
    sigaction(SIGTTOU, &job->original_output_action, NULL);
    job->group = 0;
}
