/* What the opener opens. Whoever asks may have been subverted, so nothing in a request is trusted. */
#pragma once

#include "collect/events/open.h"
#include "collect/live/target.h"

/* The recording that the agent was started for. */
struct opener_rules {
    const struct event_plan *plan;
    const struct target *target;
    bool call_chains, off_cpu;
};

/*
 * Both return a descriptor, or -1 and set errno: EACCES for what the rules forbid.
 *
 * An event must be one of the recording's, at any rate, and on its kind of target. A cgroup is always the target's, and
 * subject 0 is `asker`.
 */
int opener_rules_open_event(const struct opener_rules *rules, struct event_call call, pid_t asker);
/*
 * A path must be /proc/PID/maps, or lead by that process's exe, map_files or root to an ELF file that it has mapped or
 * that holds debug info. Core dumps are refused.
 */
int opener_rules_open_file(const char *path);
