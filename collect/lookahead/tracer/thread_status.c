#include "collect/lookahead/tracer/thread_status.h"

#include "collect/live/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

/* As proc(5) numbers them. */
enum stat_field {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_PROCESSOR = 39,
};

/* "" if it has ended. */
static const char *read_stat(pid_t pid, pid_t tid, struct buffer *content)
{
    process_read_thread(pid, tid, "stat", content);
    const char *name_end = strrchr(buffer_as_string(content), ')');
    return name_end && name_end[1] ? name_end + 2 : "";
}

static uint64_t stat_number(const char *from_state, enum stat_field field)
{
    for (unsigned at = STAT_STATE; at < field && from_state; at++)
        from_state = strchr(from_state + (*from_state == ' '), ' ');
    return from_state ? strtoull(from_state, NULL, 10) : 0;
}

int thread_cpu(pid_t pid, pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    const char *stat = read_stat(pid, tid, &content);
    return *stat == 'R' ? (int)stat_number(stat, STAT_PROCESSOR) : -1;
}

/* schedstat is finer than stat, but optional in the kernel. */
uint64_t thread_cpu_time(pid_t pid, pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    if (process_read_thread(pid, tid, "schedstat", &content) && content.count)
        return strtoull(buffer_as_string(&content), NULL, 10);
    const char *stat = read_stat(pid, tid, &content);
    return (stat_number(stat, STAT_USER_TIME) + stat_number(stat, STAT_SYSTEM_TIME)) *
           (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

pid_t thread_parent(pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    return (pid_t)stat_number(read_stat(tid, tid, &content), STAT_PARENT);
}

bool thread_outranks_caller(pid_t tid)
{
    int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE ||
           (policy >= 0 && getpriority(PRIO_PROCESS, (id_t)tid) < getpriority(PRIO_PROCESS, 0));
}

static uint64_t status_number(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* Its runtime is often linked in, so it is told by its heap, which lies at one of two fixed addresses within terabytes
 * of reserved space. */
static bool has_leak_sanitizer(pid_t tid, const char *status)
{
    const uint64_t terabyte_in_kib = 1 << 30;
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (status_number(status, "\nVmSize:") < terabyte_in_kib / 4 || !process_read(tid, "maps", &maps))
        return false;
    static const char *const signs[] = {"\n600000000000-", "\n500000000000-", "7fff7000-", "/libasan.", "/liblsan."};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *found = strstr(buffer_as_string(&maps), signs[i]);
        /* AddressSanitizer's shadow memory must be the whole address, not the end of a longer one. */
        if (found && (signs[i][0] != '7' || found == (const char *)maps.items || found[-1] == '\n'))
            return true;
    }
    return false;
}

static bool needs_no_tracer(pid_t tid, const char *status)
{
    return status_number(status, "\nTracerPid:") || has_leak_sanitizer(tid, status);
}

bool thread_needs_no_tracer(pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    process_read(tid, "status", &status);
    return needs_no_tracer(tid, buffer_as_string(&status));
}

bool thread_stops_unnoticed(pid_t pid, pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer status = {0}, children = {0};
    process_read(tid, "status", &status);
    bool gets_only_own = tid == pid ? status_number(buffer_as_string(&status), "\nThreads:") == 1
                                    : process_read_thread(pid, tid, "children", &children) && !children.count;
    return gets_only_own && !needs_no_tracer(tid, buffer_as_string(&status));
}

int thread_try_reading(pid_t tid)
{
    char byte;
    struct iovec here = {&byte, 1}, nowhere = {NULL, 1};
    if (process_vm_readv(tid, &here, 1, &nowhere, 1, 0) < 0 && errno != EFAULT)
        return errno;
    /* This file also goes by its owner. */
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    return memory >= 0 ? 0 : errno == ENOENT ? ESRCH : errno;
}
