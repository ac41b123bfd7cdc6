/* Turns the signals that end a recording into something to poll for. Start it before any other thread. */
#pragma once

#include "base/error.h"

#include <signal.h>

struct signal_watch {
    int descriptor;       /* readable after a request to stop, and when a child ends */
    bool saw_user_signal; /* until the owner clears it */
    sigset_t original_mask;
    struct sigaction original_child_action;
};

/* The user signal is SIGUSR2. */
MUST_USE struct error *signal_watch_init(struct signal_watch *watch, bool with_user_signal);
/* Takes all waiting signals. Returns SIGINT, SIGTERM or SIGHUP if one was among them, else 0. */
int signal_watch_take(struct signal_watch *watch);
/* Puts back the mask and the actions that the process had. Safe between fork and exec. */
void signal_watch_restore(const struct signal_watch *watch);
void signal_watch_deinit(struct signal_watch *watch);
