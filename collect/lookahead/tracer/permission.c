#include "collect/lookahead/tracer/permission.h"

#include "base/file.h"
#include "collect/lookahead/tracer/thread_status.h"
#include "collect/lookahead/tracer/tuning.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int try_seizing(pid_t pid)
{
    return ptrace(PTRACE_SEIZE, pid, NULL, NULL) == 0 ? 0 : errno;
}

static _Noreturn void try_on_child(int (*attempt)(pid_t))
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    if (child < 0)
        _exit(errno);
    int code = attempt(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    _exit(code);
}

/* In a process of its own, since a seccomp filter may kill the caller. Returns 0 or an errno. */
static int try_apart(int (*attempt)(pid_t))
{
    struct sigaction original;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original);
    pid_t child = fork();
    if (child == 0)
        try_on_child(attempt);
    int status = 0;
    int code = child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 ? errno
               : WIFEXITED(status)                                             ? WEXITSTATUS(status)
                                                                               : EPERM;
    sigaction(SIGCHLD, &original, NULL);
    return code;
}

static long yama_scope(void)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    error_destroy(file_read("/proc/sys/kernel/yama/ptrace_scope", &text));
    return strtol(buffer_as_string(&text), NULL, 10);
}

static int ptrace_refusal;

bool permission_allows_ptrace(void)
{
    return !ptrace_refusal;
}

static struct error *explain_refusal(const char *call, int code)
{
    long scope = yama_scope();
    if (scope >= 2)
        return error_detail(error_new("%s is refused by kernel.yama.ptrace_scope %ld", call, scope),
                            scope == 2 ? "Set that sysctl to 1, or give hotfeed CAP_SYS_PTRACE."
                                       : "That level lasts until a reboot. Set it to 1 at boot.");
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_detail(error_new("%s is refused by a seccomp filter", call),
                            "Allow ptrace and process_vm_readv: with Docker, --cap-add SYS_PTRACE; with systemd, "
                            "SystemCallFilter=@debug @ipc.");
    return error_detail(error_from_errno(code, "%s is refused", call),
                        "A security module may forbid it. Look in the audit log, or give hotfeed CAP_SYS_PTRACE.");
}

struct error *tracer_check(void)
{
    if (thread_cpu(getpid(), gettid()) < 0)
        return error_detail(error_new("/proc does not show this process"), "Mount /proc.");
    int code = try_apart(thread_try_reading);
    if (code)
        return explain_refusal("process_vm_readv", code);
    ptrace_refusal = try_apart(try_seizing);
    return NULL;
}

struct error *tracer_check_process(pid_t pid)
{
    int code = thread_try_reading(pid);
    if (code != EPERM && code != EACCES)
        return NULL;
    struct error *error = error_from_errno(code, "cannot trace process %d", pid);
    error_detail(error, yama_scope() == 1 ? "With kernel.yama.ptrace_scope 1, only its ancestors may."
                                          : "It belongs to another user, is setuid, or is not dumpable.");
    return error_detail(error, "Give hotfeed CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, or use --source timer.");
}

struct error *tracer_plan(const struct tracer_options *options, bool call_chains, struct event_plan *plan)
{
    *plan = (struct event_plan){0};
    TRY(tracer_check());
    const char *name = "cpu-clock:u";
    struct event_request request = {.events = {&name, 1, 1},
                                    .period = tuning_tick_period(options, call_chains),
                                    .call_chains = call_chains,
                                    .copies_stacks = call_chains};
    struct error *refusal = event_plan_find(&request, plan, NULL);
    if (refusal && !options->force_stops)
        return error_detail(refusal, "--force-stops records without perf events, but can cut system calls short.");
    if (refusal && ptrace_refusal) {
        error_destroy(refusal);
        return error_context(explain_refusal("ptrace", ptrace_refusal), "without perf events");
    }
    VECTOR_EACH(event, &plan->events) {
        user_state_request_registers(&event->attr);
        event->attr.sample_regs_user |= UINT64_C(1) << PERF_REG_X86_FLAGS;
        event->attr.sample_type |= PERF_SAMPLE_PERIOD;
        event->attr.wakeup_events = tuning_ticks_per_wake_up(options, call_chains);
        event->attr.context_switch = 1;
    }
    plan->source = SOURCE_SOFTWARE;
    snprintf(plan->description, sizeof plan->description, "look-ahead%s", refusal ? ", without perf events" : "");
    error_destroy(refusal);
    return NULL;
}
