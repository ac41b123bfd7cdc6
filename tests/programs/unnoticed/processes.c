/* Processes and threads start, stop and end as usual, whenever that happens. */
#include "harness.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static char *const exit_with_42[] = {"/proc/self/exe", "exit", "42", NULL};

/* The next thing that the kernel reports about a child, be it a stop, a continuation or its end. */
static int next_status(pid_t child)
{
    int status = 0;
    MUST(child > 0);
    expect(waitpid(child, &status, WUNTRACED | WCONTINUED) == child, "waitpid failed");
    return status;
}

static pid_t fork_to(void (*body)(void))
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body();
        _exit(42);
    }
    return child;
}

static void expect_42(pid_t child)
{
    expect(next_status(child) == W_EXITCODE(42, 0), "wrong exit status");
}

static void compute_briefly(void)
{
    burst(3000);
}

static pid_t vfork_and_exec(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions): under test
    if (child == 0) {
        execv(exit_with_42[0], exit_with_42);
        _exit(1);
    }
    return child;
}

void scenario_children(void)
{
    while (running()) {
        burst(2000);
        expect_42(fork_to(compute_briefly));
        burst(2000);
        expect_42(vfork_and_exec());
        burst(2000);
        pid_t child;
        MUST(posix_spawn(&child, exit_with_42[0], NULL, NULL, exit_with_42, environ) == 0);
        expect_42(child);
    }
    expect(wait(NULL) < 0 && errno == ECHILD, "a child that nobody started");
}

static void ask_to_be_traced(void)
{
    burst(2000);
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
        _exit(1);
}

void scenario_trace_me(void)
{
    while (running())
        expect(next_status(fork_to(ask_to_be_traced)) == W_EXITCODE(42, 0), "PTRACE_TRACEME failed");
}

static void *compute_and_return(void *argument)
{
    burst(4000);
    return argument;
}

void scenario_thread_exits(void)
{
    while (running()) {
        pthread_t threads[3];
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            threads[i] = thread_start(compute_and_return, &threads[i]);
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            void *result = NULL;
            expect(pthread_join(threads[i], &result) == 0 && result == &threads[i], "wrong thread result");
        }
    }
}

static void *compute_forever(void *unused)
{
    for (;;)
        burst(1000);
    return unused;
}

static void exit_beside_a_busy_thread(void)
{
    thread_start(compute_forever, NULL);
    burst(8000);
}

static void die_beside_a_busy_thread(void)
{
    exit_beside_a_busy_thread();
    raise(SIGKILL);
}

static void *compute_and_exit(void *unused)
{
    (void)unused;
    burst(8000);
    _exit(42);
}

static void outlive_the_leader(void)
{
    thread_start(compute_and_exit, NULL);
    burst(4000);
    pthread_exit(NULL);
}

void scenario_sudden_ends(void)
{
    while (running()) {
        expect_42(fork_to(exit_beside_a_busy_thread));
        expect_42(fork_to(outlive_the_leader));
        expect(next_status(fork_to(die_beside_a_busy_thread)) == SIGKILL, "wrong status after SIGKILL");
    }
}

static void *compute_and_exec(void *unused)
{
    (void)unused;
    burst(8000);
    execv(exit_with_42[0], exit_with_42);
    _exit(1);
}

static void exec_from_a_thread(void)
{
    thread_start(compute_and_exec, NULL);
    compute_forever(NULL);
}

void scenario_thread_exec(void)
{
    while (running())
        expect_42(fork_to(exec_from_a_thread));
}

static atomic_ulong *progress;

static void *make_progress(void *unused)
{
    for (;; ++*progress)
        burst(20);
    return unused;
}

static void be_a_job(void)
{
    /* SIGTSTP does nothing to an orphaned process group, which that of a test may be. */
    setpgid(0, 0);
    signal(SIGTSTP, SIG_DFL);
    thread_start(make_progress, NULL);
    make_progress(NULL);
}

static void await_progress(void)
{
    for (unsigned long start = *progress; *progress < start + 200;)
        usleep(300);
}

static void stop_and_continue(pid_t job, int number)
{
    await_progress();
    kill(job, number);
    expect(next_status(job) == W_STOPCODE(number), "wrong status after a stop");
    unsigned long at_stop = *progress;
    usleep(2000);
    expect(*progress == at_stop, "a stopped job ran");
    expect(waitpid(job, NULL, WNOHANG | WUNTRACED | WCONTINUED) == 0, "a stop was reported twice");
    kill(job, SIGCONT);
    expect(WIFCONTINUED(next_status(job)), "wrong status after SIGCONT");
}

void scenario_job_control(void)
{
    progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(progress != MAP_FAILED);
    while (running()) {
        pid_t job = fork_to(be_a_job);
        MUST(job > 0);
        for (int i = 0; i < 20; i++)
            stop_and_continue(job, i % 2 ? SIGSTOP : SIGTSTP);
        await_progress();
        kill(job, SIGTERM);
        expect(next_status(job) == SIGTERM, "wrong status after SIGTERM");
    }
}
