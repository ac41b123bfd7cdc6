/* A user-mode clock event on one thread, which can signal that thread when it fires. */
#pragma once

#include "collect/live/ring.h"

#include <signal.h>

struct clock_event {
    int descriptor;   /* or -1 */
    struct ring ring; /* all zeros if locked memory is short */
};

/* Opens it disabled. Returns 0 or an errno. Deinit after a failure too. */
int clock_event_init(struct clock_event *event, pid_t tid, uint64_t period, int signal);
/* Lets it fire once. */
bool clock_event_arm(const struct clock_event *event);
void clock_event_disarm(const struct clock_event *event);
bool clock_event_sent(const struct clock_event *event, const siginfo_t *signal);
/* When it fired, or 0 if that is not known. */
uint64_t clock_event_time(const struct clock_event *event);
void clock_event_deinit(struct clock_event *event);

/* The nanoseconds that one tick takes from a thread here, measured on the calling one. */
uint64_t clock_event_measure_cost(void);
