/* What is remembered of the target's threads and processes from one tick to the next. Any thread may call. */
#pragma once

#include "base/map.h"

#include <pthread.h>
#include <sys/types.h>

struct roster_entry {
    uint64_t tid, unused;
    unsigned ticks; /* of the inherited clock */
    uint64_t fs_base;
    bool is_admitted; /* of a process */
};

struct roster {
    pthread_mutex_t lock;
    MAP(struct roster_entry) entries;
};

void roster_init(struct roster *roster);
/* All zeros for a thread that is not known. */
struct roster_entry roster_find(struct roster *roster, pid_t tid);
/* Returns how many the thread has had, with this one. */
unsigned roster_count_tick(struct roster *roster, pid_t tid);
void roster_set_fs_base(struct roster *roster, pid_t tid, uint64_t base);
void roster_set_admitted(struct roster *roster, pid_t pid, bool is_admitted);
void roster_forget(struct roster *roster, pid_t tid);
void roster_deinit(struct roster *roster);
