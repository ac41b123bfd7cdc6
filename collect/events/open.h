/* The call of perf_event_open. */
#pragma once

#include "collect/events/groups.h"

/* The arguments of the call. */
struct event_call {
    struct perf_event_attr attr;
    int subject, cpu, leader;
    unsigned long flags;
};

/* Names who is asked for an event that this process may not open. Set it while there is one thread. */
void event_set_deputy(int (*open_event)(const struct event_call *call));
/* These three return the descriptor, or -1 and set errno. */
int event_open(struct perf_event_attr attr, int subject, int cpu, unsigned long flags);
/* `leader` is a descriptor, or -1 for none. A member goes on and off with its leader. */
int event_open_in_group(struct perf_event_attr attr, int subject, int cpu, int leader, unsigned long flags);
/* Disabled, on the calling thread. */
int event_open_on_self(struct perf_event_attr attr);
/* Opens the group on the calling thread, and closes it. Returns 0 or an errno. */
int event_group_try(const event_group *group);
