/* Sorts processes into groups, one for each set of labels, and keeps out those of pods that are not listed. */
#pragma once

#include "fleet/agent/pods.h"

#define NO_GROUP SIZE_MAX

struct member {
    uint64_t pid, unused_key;
    size_t group;
    double read_time; /* when /proc was last asked; 0 if never */
};

/* Set the first three; the rest starts as zeros. */
struct members {
    const label_list *common;
    const char *proc;            /* "/proc" to label by cgroup; NULL to put all in one group */
    const struct pod_list *pods; /* or NULL to admit all */
    MAP(struct member) by_pid;
    VECTOR(label_list) groups;
    struct interner strings, group_keys;
};

/* Its position in `groups`, or NO_GROUP for a process that may not be recorded. */
size_t members_group_of(struct members *members, int32_t pid);
/* A child may end before it can be looked up. It is then taken to be where its parent is. */
void members_note_fork(struct members *members, int32_t pid, int32_t parent);
/* Forgets processes that are gone, and groups without processes. The groups get new numbers. */
void members_forget(struct members *members, bool (*is_gone)(void *context, int32_t pid), void *context);
/* Leaves it empty, with its settings. */
void members_clear(struct members *members);
