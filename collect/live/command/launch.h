/* Runs a command as if the user had: with the caller's descriptors, environment, limits, signals and terminal. */
#pragma once

#include "collect/live/command/job.h"
#include "collect/live/command/signals.h"

/* All zeros is no command. */
struct launch {
    const char *name;
    struct forked command;
    struct job job;
    int status;     /* as a shell gives it, once the command has ended */
    int exec_error; /* the errno, if it could not run */
};

/* Forks the command's process, which waits. `arguments` ends with NULL. Deinit after a failure too. */
MUST_USE struct error *launch_init(struct launch *launch, const char *const *arguments,
                                   const struct signal_watch *signals);
/* Lets the process exec, and waits until it has. */
MUST_USE struct error *launch_release(struct launch *launch);
/* Does not block. */
bool launch_has_ended(struct launch *launch);
/*
 * Ends the command and waits for it. With `received` 0, that is SIGTERM and, after the grace time, SIGKILL.
 * Otherwise the command gets that signal, unless it already has, and SIGKILL only if the user asks again.
 */
void launch_end(struct launch *launch, int received, struct signal_watch *signals);
/* Kills a command that is still there. */
void launch_deinit(struct launch *launch);
