/* What /proc says that a target and its children have used. This needs no permission for perf events. */
#pragma once

#include "base/map.h"
#include "collect/live/target.h"
#include "collect/usage.h"

#include <sys/types.h>

struct process_usage {
    uint64_t pid, unused_key;
    uint64_t parent, birth;
    uint64_t ticks, faults; /* with those of the children that it has waited for */
    uint64_t resident_pages;
};

struct thread_switches {
    uint64_t tid, unused_key, count;
};

typedef MAP(struct process_usage) process_usages;
typedef MAP(struct thread_switches) switch_counts;

/* Set the first three, and leave the rest zero. */
struct usage_proc {
    const struct target *target;
    pid_t command;            /* until the first read */
    bool counts_switches;     /* which costs a read for each thread, and misses what a thread did in its last second */
    process_usages processes; /* as last read */
    switch_counts threads;
    uint64_t departed_ticks, departed_faults; /* of ended processes that no parent in the target accounts for */
    uint64_t switches;
};

/* Totals since some time before the first read, and the resident size now. The duration is 0. */
struct usage usage_proc_read(struct usage_proc *proc);
void usage_proc_deinit(struct usage_proc *proc);
