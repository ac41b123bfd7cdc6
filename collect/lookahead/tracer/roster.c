#include "collect/lookahead/tracer/roster.h"

#include "base/thread.h"

#include <limits.h>

enum {
    MOST_ENTRIES = 1 << 16
};

/* A thread can leave without an exit record. All that is remembered can be learnt again. */
static struct roster_entry *entry_of(struct roster *roster, pid_t tid)
{
    if (roster->entries.count == MOST_ENTRIES)
        MAP_DEINIT(&roster->entries);
    return MAP_PUT(&roster->entries, (uint64_t)tid, 0);
}

void roster_init(struct roster *roster)
{
    *roster = (struct roster){0};
    thread_lock_init(&roster->lock);
}

struct roster_entry roster_find(struct roster *roster, pid_t tid)
{
    HOLD_LOCK(&roster->lock);
    const struct roster_entry *entry = MAP_FIND(&roster->entries, (uint64_t)tid, 0);
    return entry ? *entry : (struct roster_entry){0};
}

unsigned roster_count_tick(struct roster *roster, pid_t tid)
{
    HOLD_LOCK(&roster->lock);
    struct roster_entry *entry = entry_of(roster, tid);
    return entry->ticks += entry->ticks < UINT_MAX;
}

void roster_set_fs_base(struct roster *roster, pid_t tid, uint64_t base)
{
    HOLD_LOCK(&roster->lock);
    entry_of(roster, tid)->fs_base = base;
}

void roster_set_admitted(struct roster *roster, pid_t pid, bool is_admitted)
{
    HOLD_LOCK(&roster->lock);
    entry_of(roster, pid)->is_admitted = is_admitted;
}

void roster_forget(struct roster *roster, pid_t tid)
{
    HOLD_LOCK(&roster->lock);
    MAP_REMOVE(&roster->entries, (uint64_t)tid, 0);
}

void roster_deinit(struct roster *roster)
{
    MAP_DEINIT(&roster->entries);
    pthread_mutex_destroy(&roster->lock);
}
