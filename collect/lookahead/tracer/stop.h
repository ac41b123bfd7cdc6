/*
 * Stopping a thread with ptrace, for the registers that a sample lacks. That is harmless only to a thread that is in no
 * system call, and only if no signal that is queued for it meanwhile can wake another: see thread_status.h.
 */
#pragma once

#include "base/macros.h"

#include <pthread.h>
#include <signal.h>

enum stop_outcome {
    STOP_DONE, /* outside any system call */
    STOP_REFUSED,
    STOP_FAILED, /* it has ended, or was found in a system call and let go */
};

struct stop {
    pid_t pid, tid;
    int signal; /* that stopped it first, and is to be passed on */
};

/* Keeps the terminal from suspending this process during a stop, which would leave the thread stopped. */
struct stop_gate {
    pthread_rwlock_t lock;
    sigset_t suspending, original_mask;
};

/* Waits for the thread to stop, which takes it a turn on a CPU. The wait can be cancelled. */
enum stop_outcome stop_begin(struct stop *stop, pid_t pid, pid_t tid);
/* After STOP_DONE, and on the same thread. */
void stop_end(const struct stop *stop);

/* For the main thread: init, deinit, and suspending the process now if that has been asked for. */
void stop_gate_init(struct stop_gate *gate);
void stop_gate_admit_signals(struct stop_gate *gate);
void stop_gate_deinit(struct stop_gate *gate);
/* For other threads, around a stop. False if there may be none now. */
bool stop_gate_enter(struct stop_gate *gate);
void stop_gate_leave(struct stop_gate *gate);
