#include "toolchain/optimize/server.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "collect/live/processes.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOK_MILLISECONDS = 30,
    PAUSE_MASK = 0xf, /* of the latest looks */
    MOST_BUSY_LOOKS_IF_IDLE = 12,
    /* In /proc/PID/stat, counted from the state. */
    STAT_FIRST_TIME = 11,
    STAT_LAST_TIME = 14,
};

/* Some servers listen first and refuse clients until they have loaded their data. Others never pause. */
static const double most_listening_seconds = 5, most_starting_seconds = 600;

static const struct {
    const char *name;
    size_t mark_column, inode_column;
    const char *mark; /* of one that listens */
} socket_tables[] = {{"net/tcp", 3, 9, "0A "}, {"net/tcp6", 3, 9, "0A "}, {"net/unix", 3, 6, "00010000 "}};

static const char *column_of(const char *line, size_t column)
{
    for (line += strspn(line, " "); column; column--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line;
}

static void list_sockets(pid_t pid, key_set *inodes)
{
    static const char prefix[] = "socket:[";
    AUTO_FREE char *folder = string_format("/proc/%d/fd", pid);
    CLEANUP(string_vector_deinit) string_vector names = folder_list(folder);
    VECTOR_EACH(name, &names) {
        AUTO_FREE char *path = string_format("%s/%s", folder, *name);
        char target[64] = {0};
        if (readlink(path, target, sizeof target - 1) > 0 && text_starts_with(target, prefix))
            MAP_PUT(inodes, strtoull(target + strlen(prefix), NULL, 10), 0);
    }
}

static bool is_listening(pid_t pid)
{
    key_set inodes = {0};
    list_sockets(pid, &inodes);
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(socket_tables) && inodes.count && !found; i++) {
        CLEANUP(buffer_deinit) struct buffer table = {0};
        process_read(pid, socket_tables[i].name, &table);
        for (char *rest = (char *)buffer_as_string(&table); rest && !found;) {
            const char *line = strsep(&rest, "\n");
            found = text_starts_with(column_of(line, socket_tables[i].mark_column), socket_tables[i].mark) &&
                    MAP_FIND(&inodes, strtoull(column_of(line, socket_tables[i].inode_column), NULL, 10), 0);
        }
    }
    MAP_DEINIT(&inodes);
    return found;
}

struct look {
    uint64_t ticks;
    bool wants_cpu; /* on a crowded machine, a busy process can go long without a tick */
    bool listens;
};

static struct look look_below(pid_t parent)
{
    struct look look = {0};
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    VECTOR_PUSH(&pids, (uint64_t)parent);
    process_add_descendants(&pids);
    VECTOR_EACH(pid, &pids) {
        CLEANUP(buffer_deinit) struct buffer stat = {0};
        const char *name_end = process_read((pid_t)*pid, "stat", &stat) ? strrchr(buffer_as_string(&stat), ')') : NULL;
        if (!name_end)
            continue;
        char state = *column_of(name_end + 1, 0);
        look.wants_cpu |= state == 'R' || state == 'D';
        /* The parent may still be starting the server, but its own sockets and time tell nothing. */
        if ((pid_t)*pid == parent)
            continue;
        for (size_t column = STAT_FIRST_TIME; column <= STAT_LAST_TIME; column++)
            look.ticks += strtoull(column_of(name_end + 1, column), NULL, 10);
        look.listens = look.listens || is_listening((pid_t)*pid);
    }
    return look;
}

struct error *server_wait_until_ready(pid_t parent, struct task *task, struct supervisor *supervisor)
{
    uint64_t busy_looks = UINT64_MAX, ticks = 0; /* a bit for each look, the latest lowest */
    double start = seconds_now(), last_without_socket = start;
    while (seconds_now() - start < most_starting_seconds) {
        poll(NULL, 0, LOOK_MILLISECONDS);
        TRY(task ? task_wait(task, supervisor, 0) : supervisor_check(supervisor));
        if (task && task_has_ended(task))
            return NULL;
        struct look look = look_below(parent);
        busy_looks = busy_looks << 1 | (look.wants_cpu || look.ticks != ticks);
        ticks = look.ticks;
        if (!look.listens)
            last_without_socket = seconds_now();
        if ((look.listens && !(busy_looks & PAUSE_MASK)) ||
            seconds_now() - last_without_socket > most_listening_seconds ||
            __builtin_popcountll(busy_looks) <= MOST_BUSY_LOOKS_IF_IDLE)
            return NULL;
    }
    return error_detail(error_new("the server neither listened nor went idle in %.0f seconds", most_starting_seconds),
                        "If it is no server, leave out --load.");
}

struct error *server_ended_early(int status)
{
    return error_detail(error_new("the server ended with status %d before its load was done", status),
                        "It must stay in the foreground until it is ended. If it is no server, leave out --load.");
}
