#include "collect/lookahead/tracer/stop.h"

#include "collect/live/processes.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RESTART_UNLESS_HANDLED = 514 /* the kernel's ERESTARTNOHAND */
};

static const int suspending_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU};

/* The event is left unconsumed, so that a signal still reaches the thread if the recorder is killed. */
static bool peek(pid_t tid, int kinds, siginfo_t *event)
{
    return TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)tid, event, kinds | WNOWAIT | __WALL)) == 0;
}

/* A traced thread that has died waits for its tracer. If that is also its parent, the status is the session's. */
static void release_dead_thread(const struct stop *stop)
{
    siginfo_t event;
    if (peek(stop->tid, WEXITED, &event) &&
        (stop->tid != stop->pid || process_status_id(stop->tid, "\nPPid:") != getpid()))
        waitid(P_PID, (id_t)stop->tid, &event, WEXITED | WNOHANG | __WALL);
}

void stop_end(const struct stop *stop)
{
    if (ptrace(PTRACE_DETACH, stop->tid, NULL, (void *)(intptr_t)stop->signal) != 0)
        release_dead_thread(stop);
}

static bool suspends(int signal)
{
    bool found = signal == SIGSTOP;
    for (size_t i = 0; i < COUNT_OF(suspending_signals); i++)
        found |= signal == suspending_signals[i];
    return found;
}

/* If a handler does run, the kernel keeps the EINTR. close has released its descriptor even when it fails. */
static void undo_interruption(pid_t tid, const struct user_regs_struct *registers)
{
    if ((int64_t)registers->rax == -EINTR && registers->orig_rax != SYS_close)
        ptrace(PTRACE_POKEUSER, tid, (void *)offsetof(struct user_regs_struct, rax),
               (void *)(intptr_t)-RESTART_UNLESS_HANDLED);
}

enum stop_outcome stop_begin(struct stop *stop, pid_t pid, pid_t tid)
{
    *stop = (struct stop){.pid = pid, .tid = tid};
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
        return errno == ESRCH ? STOP_FAILED : STOP_REFUSED;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    siginfo_t event;
    struct user_regs_struct registers;
    if (!peek(tid, WEXITED | WSTOPPED, &event))
        return STOP_FAILED;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0) {
        release_dead_thread(stop);
        return STOP_FAILED;
    }
    int signal = event.si_status & 0xff;
    stop->signal = event.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : signal;
    if ((int64_t)registers.orig_rax < 0)
        return STOP_DONE;
    /* Job control interrupts system calls with or without a tracer. */
    if (!suspends(signal))
        undo_interruption(tid, &registers);
    stop_end(stop);
    return STOP_FAILED;
}

void stop_gate_init(struct stop_gate *gate)
{
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&gate->lock, &attributes);
    sigemptyset(&gate->suspending);
    for (size_t i = 0; i < COUNT_OF(suspending_signals); i++)
        sigaddset(&gate->suspending, suspending_signals[i]);
    pthread_sigmask(SIG_BLOCK, &gate->suspending, &gate->original_mask);
}

void stop_gate_admit_signals(struct stop_gate *gate)
{
    sigset_t pending;
    sigpending(&pending);
    bool is_asked = false;
    for (size_t i = 0; i < COUNT_OF(suspending_signals); i++)
        is_asked |= sigismember(&pending, suspending_signals[i]) == 1;
    if (!is_asked)
        return;
    pthread_rwlock_wrlock(&gate->lock);
    pthread_sigmask(SIG_SETMASK, &gate->original_mask, NULL);
    pthread_sigmask(SIG_BLOCK, &gate->suspending, NULL);
    pthread_rwlock_unlock(&gate->lock);
}

void stop_gate_deinit(struct stop_gate *gate)
{
    pthread_sigmask(SIG_SETMASK, &gate->original_mask, NULL);
    pthread_rwlock_destroy(&gate->lock);
}

bool stop_gate_enter(struct stop_gate *gate)
{
    return pthread_rwlock_tryrdlock(&gate->lock) == 0;
}

void stop_gate_leave(struct stop_gate *gate)
{
    pthread_rwlock_unlock(&gate->lock);
}
