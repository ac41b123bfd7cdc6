#include "collect/lookahead/tracer/stop.h"

#include "base/clock.h"
#include "collect/lookahead/tracer/clock_event.h"
#include "collect/lookahead/tracer/thread_status.h"
#include "collect/lookahead/tracer/tuning.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
    ALARM_REPEAT = 500000,
    MOST_ALARMS_FOR_SIGNAL = 1000,
    RESUMING_TIME = 30000,
};

static void do_nothing(int signal)
{
    (void)signal;
}

void stop_signals_init(struct stop_signals *signals)
{
    sigemptyset(&signals->suspending);
    sigaddset(&signals->suspending, SIGTSTP);
    sigaddset(&signals->suspending, SIGTTIN);
    sigaddset(&signals->suspending, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &signals->suspending, &signals->original_mask);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = do_nothing}, &signals->original_alarm);
}

void stop_signals_admit(const struct stop_signals *signals)
{
    pthread_sigmask(SIG_SETMASK, &signals->original_mask, NULL);
    pthread_sigmask(SIG_BLOCK, &signals->suspending, NULL);
}

void stop_signals_deinit(const struct stop_signals *signals)
{
    sigaction(SIGRTMIN, &signals->original_alarm, NULL);
    pthread_sigmask(SIG_SETMASK, &signals->original_mask, NULL);
}

/* waitid has no time limit, so a signal ends it. It repeats, in case the first comes before the wait. */
static bool start_alarm(timer_t *timer, uint64_t delay)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, timer) != 0)
        return false;
    struct itimerspec times = {{0, ALARM_REPEAT}, {(time_t)(delay / 1000000000), (long)(delay % 1000000000)}};
    timer_settime(*timer, 0, &times, NULL);
    return true;
}

/*
 * The event is left unconsumed. A signal then still reaches the target if the recorder is killed, and an exit status
 * still reaches its parent.
 */
static bool peek_at_target(siginfo_t *event, int flags)
{
    *event = (siginfo_t){0};
    return waitid(P_ALL, 0, event, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD | flags) == 0 && event->si_pid;
}

/*
 * A thread with a signal on its way must not be let go, though it may be waiting for a CPU. The signal may be the tick,
 * or one that has interrupted a system call only because the thread is traced.
 */
static bool await_pending_signal(pid_t tid, siginfo_t *event)
{
    struct thread_status status;
    for (int i = 0; i < MOST_ALARMS_FOR_SIGNAL && thread_status_read(tid, &status) && status.has_signal; i++)
        if (peek_at_target(event, 0))
            return true;
    return peek_at_target(event, WNOHANG);
}

/* A traced thread is woken even by signals that it ignores. If a handler does run, the kernel keeps the EINTR. */
static bool undo_interruption(pid_t tid)
{
    struct user_regs_struct registers;
    /* close has released its descriptor even when it fails. */
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0 || (int64_t)registers.orig_rax < 0 ||
        (int64_t)registers.rax != -EINTR || registers.orig_rax == SYS_close)
        return false;
    return ptrace(PTRACE_POKEUSER, tid, (void *)offsetof(struct user_regs_struct, rax),
                  (void *)(intptr_t)-RESTART_UNLESS_HANDLED) == 0;
}

static bool is_in_system_call(pid_t tid)
{
    return ptrace(PTRACE_PEEKUSER, tid, (void *)offsetof(struct user_regs_struct, orig_rax), NULL) >= 0;
}

static void give_up(struct stop *stop, enum untraced_cause cause)
{
    stop->result.outcome = STOP_UNREACHABLE;
    stop->result.cause = cause;
}

static void trace_held_thread(struct stop *stop, pid_t tid)
{
    const struct stop_request *request = &stop->request;
    stop->result.held_at_work = true;
    uint64_t allowed = request->max_pause - MIN_OF(request->max_pause / 4, RESUMING_TIME);
    /* With most of the pause gone in waiting for a CPU, the trace would be cut short. */
    if (nanoseconds_now() - stop->result.time > MAX_OF(allowed / 2, DEFAULT_MAX_PAUSE / 4))
        return;
    struct trace_limits limits = {TRACE_LEAST_BRANCHES, request->cycles, stop->result.time + allowed};
    stop->emulator->memory.kept_code.process = request->is_favoured ? request->pid : 0;
    errno = 0;
    if (trace_thread(stop->emulator, tid, limits, stop->capture, &stop->result.trace))
        stop->result.outcome = STOP_TRACED;
    else if (errno != ESRCH)
        give_up(stop, UNTRACED_FOREIGN);
}

/* `fuse` is NULL if the thread was interrupted, at `interrupt_time`. */
static void handle_stop(struct stop *stop, const siginfo_t *event, const struct clock_event *fuse,
                        uint64_t interrupt_time)
{
    struct stop_result *result = &stop->result;
    pid_t tid = event->si_pid;
    int signal = event->si_status & 0xff;
    bool is_trap = event->si_status >> 8 == PTRACE_EVENT_STOP;
    siginfo_t details;
    bool is_ours =
        fuse ? !is_trap && ptrace(PTRACE_GETSIGINFO, tid, NULL, &details) == 0 && clock_event_sent(fuse, &details)
             : is_trap && signal == SIGTRAP;
    uint64_t since = !is_ours ? 0 : fuse ? clock_event_time(fuse) : interrupt_time;
    result->time = since ? since : nanoseconds_now();
    if (fuse && !is_ours)
        clock_event_disarm(fuse);

    /* Job control interrupts system calls with or without a tracer. */
    bool suspends = signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
    if (is_in_system_call(tid))
        result->restarted_call = !suspends && undo_interruption(tid);
    else if (is_ours)
        trace_held_thread(stop, tid);
    ptrace(PTRACE_DETACH, tid, NULL, (void *)(intptr_t)(is_ours || is_trap ? 0 : signal));
    result->pause = nanoseconds_now() - result->time;
    struct memory_view *view = &stop->emulator->memory;
    if (result->outcome == STOP_TRACED && view->kept_code.process && !code_pages_confirm(&view->kept_code, view))
        result->outcome = STOP_MISSED;
}

static void note_failure(struct stop *stop, int code)
{
    if (code == EPERM || code == EACCES)
        give_up(stop, UNTRACED_REFUSED);
    else if (code == ESRCH)
        stop->result.outcome = STOP_GONE;
}

static void seize_and_wait(struct stop *stop, struct clock_event *fuse)
{
    pid_t tid = stop->request.tid;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0) {
        int code = errno;
        struct thread_status status;
        /* A thread that is exiting refuses too. */
        note_failure(stop, thread_status_read(tid, &status) ? code : ESRCH);
        return;
    }
    stop->result.was_seized = true;
    uint64_t start = nanoseconds_now();
    if (fuse ? !clock_event_arm(fuse) : ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0)
        return;
    siginfo_t event;
    bool has_event = peek_at_target(&event, 0);
    if (!has_event && fuse) {
        clock_event_disarm(fuse);
        has_event = await_pending_signal(tid, &event);
        /* Closing is slow, and a signal that comes between the last look and this thread's exit is missed. */
        if (!has_event)
            clock_event_deinit(fuse);
    }
    if (!has_event && !await_pending_signal(tid, &event))
        return;
    if (event.si_code == CLD_TRAPPED || event.si_code == CLD_STOPPED)
        handle_stop(stop, &event, fuse, start);
    else
        stop->result.outcome = STOP_GONE;
}

/* While this thread waits for a CPU, the stopped one waits too. It takes privilege, and ends with this thread. */
static void ask_for_priority(void)
{
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

static void attempt_stop(struct stop *stop, int tick_signal)
{
    const struct stop_request *request = &stop->request;
    CLEANUP(clock_event_deinit) struct clock_event fuse = {.descriptor = -1};
    int code = tick_signal ? clock_event_init(&fuse, request->tid, request->fuse, tick_signal) : 0;
    timer_t alarm;
    if (code) {
        note_failure(stop, code);
    } else if (start_alarm(&alarm, request->patience)) {
        ask_for_priority();
        seize_and_wait(stop, tick_signal ? &fuse : NULL);
        timer_delete(alarm);
    }
}

static void *run_stop(void *context)
{
    struct stop *stop = context;
    const struct stop_request *request = &stop->request;
    struct thread_status status;
    if (!thread_status_read(request->tid, &status)) {
        stop->result.outcome = STOP_GONE;
        return NULL;
    }
    stop->result.was_running = status.is_running;
    int tick_signal = request->has_perf_events ? status.tick_signal : 0;
    if (status.tracer)
        give_up(stop, UNTRACED_REFUSED);
    else if (status.checks_leaks)
        give_up(stop, UNTRACED_SANITIZER);
    else if (!tick_signal && !request->may_interrupt)
        give_up(stop, UNTRACED_SIGNALS);
    else if (status.is_running || (tick_signal && !request->only_if_running && !status.is_stopped))
        attempt_stop(stop, tick_signal);
    return NULL;
}

struct emulator *stop_emulator(struct stop *stop, bool is_favoured)
{
    if (!stop->emulator)
        stop->emulator = emulator_create();
    emulator_prepare(stop->emulator, is_favoured);
    return stop->emulator;
}

bool stop_start(struct stop *stop, const struct stop_request *request)
{
    stop_emulator(stop, request->is_favoured);
    stop->request = *request;
    if (request->call_chains && !stop->capture)
        stop->capture = NEW(struct stack_capture);
    stop->result = (struct stop_result){.outcome = STOP_MISSED};
    stop->is_active = pthread_create(&stop->thread, NULL, run_stop, stop) == 0;
    return stop->is_active;
}

bool stop_collect(struct stop *stop, bool wait)
{
    if (!stop->is_active || (wait ? pthread_join(stop->thread, NULL) : pthread_tryjoin_np(stop->thread, NULL)) != 0)
        return false;
    stop->is_active = false;
    return true;
}

void stop_deinit(struct stop *stop)
{
    stop_collect(stop, true);
    emulator_destroy(stop->emulator);
    free(stop->capture);
}
