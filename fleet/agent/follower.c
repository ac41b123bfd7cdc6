#include "fleet/agent/follower.h"

#include "base/clock.h"
#include "base/interner.h"
#include "collect/live/processes.h"

#include <sys/stat.h>

static const double restart_seconds = 10;

enum {
    START_FIELD = 22 /* in /proc/PID/stat */
};

static uint64_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* 0 for a process that has ended. */
static uint64_t start_of(pid_t pid)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    const char *field = process_read(pid, "stat", &status) ? strrchr(buffer_as_string(&status), ')') : NULL;
    if (field && field[1] && field[2] == 'Z') {
        CLEANUP(u64_vector_deinit) u64_vector threads = {0};
        process_list_threads(pid, &threads);
        if (threads.count < 2)
            return 0;
    }
    for (int number = 2; field && number < START_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) + 1 : 0;
}

/* 0 if unknown. */
static uint64_t likeness_of(pid_t pid)
{
    CLEANUP(buffer_deinit) struct buffer facts = {0}, status = {0};
    const char *user = process_read(pid, "status", &status) ? strstr(buffer_as_string(&status), "\nUid:") : NULL;
    if (!user || !process_read(pid, "cmdline", &facts) || !facts.count)
        return 0;
    buffer_append(&facts, user, strcspn(user + 1, "\n") + 1);
    process_read(pid, "cgroup", &facts);
    return hash_bytes(facts.items, facts.count);
}

void follower_init(struct follower *follower, const struct target *target)
{
    *follower = (struct follower){.cgroup = target->cgroup};
    if (target->cgroup)
        follower->cgroup_inode = inode_of(target->cgroup);
    VECTOR_EACH(pid, &target->pids)
        VECTOR_PUSH(&follower->processes,
                    (struct followed_process){(pid_t)*pid, start_of((pid_t)*pid), likeness_of((pid_t)*pid), 0});
}

static bool is_followed(const struct follower *follower, pid_t pid)
{
    VECTOR_EACH(process, &follower->processes)
        if (process->pid == pid && process->end_time <= 0)
            return true;
    return false;
}

/* Of several, the oldest is the parent of the rest. */
static bool find_successor(const struct follower *follower, struct followed_process *ended)
{
    CLEANUP(u64_vector_deinit) u64_vector all = {0};
    process_list_all(&all);
    struct followed_process best = {.start = UINT64_MAX, .likeness = ended->likeness};
    VECTOR_EACH(each, &all) {
        pid_t pid = (pid_t)*each;
        uint64_t start = start_of(pid);
        if (start > ended->start && start < best.start && !is_followed(follower, pid) &&
            likeness_of(pid) == ended->likeness) {
            best.pid = pid;
            best.start = start;
        }
    }
    if (best.pid)
        *ended = best;
    return best.pid;
}

static enum target_news look_at_processes(struct follower *follower)
{
    bool has_restarted = false, has_hope = false;
    double now = seconds_now();
    VECTOR_EACH(process, &follower->processes) {
        if (process->end_time <= 0 && (!process->start || start_of(process->pid) != process->start))
            process->end_time = now;
        if (process->end_time > 0 && (!process->likeness || now > process->end_time + restart_seconds))
            continue;
        has_hope = true;
        has_restarted |= process->end_time > 0 && find_successor(follower, process);
    }
    return has_restarted ? TARGET_RESTARTED : has_hope ? TARGET_UNCHANGED : TARGET_ENDED;
}

enum target_news follower_look(struct follower *follower)
{
    if (follower->processes.count)
        return look_at_processes(follower);
    uint64_t inode = follower->cgroup ? inode_of(follower->cgroup) : 0;
    if (inode == follower->cgroup_inode)
        return TARGET_UNCHANGED;
    follower->cgroup_inode = inode;
    return inode ? TARGET_RESTARTED : TARGET_VANISHED;
}

void follower_list(const struct follower *follower, u64_vector *pids)
{
    VECTOR_EACH(process, &follower->processes)
        if (process->end_time <= 0)
            VECTOR_PUSH(pids, (uint64_t)process->pid);
}

void follower_deinit(struct follower *follower)
{
    VECTOR_DEINIT(&follower->processes);
}
