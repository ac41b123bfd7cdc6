/*
 * A command and all that it starts. A keeper process stands above them and adopts their orphans, so that none escapes,
 * and all their CPU time is known. The keeper ends them when the command exits, when it is asked to, and when we die.
 */
#pragma once

#include "collect/live/command/forked.h"
#include "collect/live/command/signals.h"

struct task_request {
    const char *const *arguments;   /* ends with NULL */
    const char *const *environment; /* the same; NULL for our own */
    const char *log;                /* gets the output at its end; NULL for our own output */
};

struct task_result {
    int status; /* as a shell gives it */
    double cpu_seconds;
};

/* All zeros is no task. */
struct task {
    struct forked keeper;
    struct task_result result; /* once it has ended */
};

/* Waits for tasks, and remembers a request to stop. */
struct supervisor {
    struct signal_watch signals;
    int stop_signal;
};

#define SHELL_COMMAND(text) ((const char *const[]){"/bin/sh", "-c", (text), NULL})

/* Fails once SIGINT, SIGTERM or SIGHUP has come. */
MUST_USE struct error *supervisor_check(struct supervisor *supervisor);

MUST_USE struct error *task_start(struct task *task, const struct task_request *request,
                                  const struct supervisor *supervisor);
/* Waits until the task has ended, or for so long; -1 is no limit. Fails only as supervisor_check() does. */
MUST_USE struct error *task_wait(struct task *task, struct supervisor *supervisor, int milliseconds);
bool task_has_ended(const struct task *task);
/* Ends what still runs, parents before their children, and waits for it. */
void task_end(struct task *task);
/* Starts the task and waits for it. Its status is for the caller to judge. */
MUST_USE struct error *task_run(const struct task_request *request, struct supervisor *supervisor,
                                struct task_result *result);
