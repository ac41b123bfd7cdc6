/* What /proc says about a thread. */
#pragma once

#include "base/macros.h"

#include <sys/types.h>

/* The CPU that it runs on or waits for, or -1 if it sleeps, is stopped or has ended. */
int thread_cpu(pid_t pid, pid_t tid);
/* In user and kernel mode, in nanoseconds. */
uint64_t thread_cpu_time(pid_t pid, pid_t tid);
/* Whether the scheduler puts it before the calling thread. */
bool thread_outranks_caller(pid_t tid);
/* Whether it has a tracer, or will need to be its own: LeakSanitizer attaches to its threads at exit. */
bool thread_needs_no_tracer(pid_t tid);
/*
 * While a thread is traced, the kernel queues the signals that it ignores, and may wake another thread for them. This
 * says that none can come for which it would: the thread is alone, or is sent only signals of its own, being neither
 * the leader nor a parent.
 */
bool thread_stops_unnoticed(pid_t pid, pid_t tid);
/* Whether its memory may be read. Returns 0 or an errno. */
int thread_try_reading(pid_t tid);
