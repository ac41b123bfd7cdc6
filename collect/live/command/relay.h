/*
 * Two small processes that join the command's process group to ours. A signal does not say whether it was sent to a
 * process or to its group, but nobody knows these two, so what they get was sent to a group.
 *
 * The relay stands in our group, and passes on all that it gets. The witness stands in the command's, and tells the
 * relay what it gets; of that, only the terminal's signals come back to us. The terminal goes to whichever group asks
 * for it. If the relay is killed, our group was, and the witness kills the command's. If we alone die, both carry on.
 */
#pragma once

#include "collect/live/command/forked.h"

/* Any other question is a signal's number. The answer says whether the whole job got it. */
enum {
    RELAY_SETTLE = -1
};

struct relay_setup {
    pid_t recorder, command, group;
    struct forked witness;
    bool command_wants_terminal; /* whenever the job is in the foreground */
};

/* Call these just after fork(), with all signals blocked. `job` is the recorder's group. */
_Noreturn void witness_run(int relay, pid_t job);
_Noreturn void relay_run(const struct relay_setup *setup, int questions);

/* The controlling terminal, or -1. */
int terminal_open(void);
/* Does nothing, and returns false, unless the group `from` is in the foreground. */
bool terminal_move(int terminal, pid_t from, pid_t to);
