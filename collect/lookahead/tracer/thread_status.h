/* What /proc says about whether, and how, a thread can be stopped. */
#pragma once

#include "base/macros.h"

#include <sys/types.h>

struct thread_status {
    bool is_running; /* or waiting for a CPU */
    bool is_stopped; /* by job control */
    bool has_signal; /* pending, and not blocked */
    bool checks_leaks;
    pid_t tracer;
    int tick_signal; /* one that it neither blocks nor handles, or 0 */
};

/* False if the thread has ended. */
bool thread_status_read(pid_t tid, struct thread_status *status);
