/*
 * Gives the command a process group of its own, so that what it sends to that group reaches neither us nor our caller.
 * For everybody else the two groups still act as one job: relay.h passes signals and the terminal between them.
 */
#pragma once

#include "collect/live/command/forked.h"

#include <signal.h>

/* All zeros is no job. */
struct job {
    pid_t group; /* the command's */
    struct forked witness, relay;
    struct sigaction original_input_action, original_output_action;
};

/* `command` is a child that has not called exec yet. Deinit after a failure too. */
MUST_USE struct error *job_init(struct job *job, pid_t command);
/* Call it now and then: a SIGSTOP to the command's group also stops the witness, which must go on to see Ctrl-C. */
void job_tend(const struct job *job);
/* Waits until what the terminal has sent to the command's group has reached us too. */
void job_settle(const struct job *job);
/* Whether a signal that we got went to the whole job, and so to the command's group. */
bool job_also_got(const struct job *job, int number);
/* Takes the terminal back. */
void job_deinit(struct job *job);
