/* Notices when a target restarts: a cgroup that is made anew, or a process that takes the place of one that ended. */
#pragma once

#include "collect/live/target.h"

struct followed_process {
    pid_t pid;
    uint64_t start;    /* in clock ticks since boot */
    uint64_t likeness; /* a hash of its user, cgroup and command line */
    double end_time;   /* when it was first missed, or 0 */
};

struct follower {
    const char *cgroup;    /* or NULL */
    uint64_t cgroup_inode; /* 0 while there is none */
    VECTOR(struct followed_process) processes;
};

enum target_news {
    TARGET_UNCHANGED,
    TARGET_RESTARTED,
    TARGET_VANISHED, /* the cgroup, which may come back */
    TARGET_ENDED,    /* every process, and none came back in time */
};

/* Borrows the target's cgroup. */
void follower_init(struct follower *follower, const struct target *target);
enum target_news follower_look(struct follower *follower);
/* Appends the followed processes that run. */
void follower_list(const struct follower *follower, u64_vector *pids);
void follower_deinit(struct follower *follower);
