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

int thread_cpu(pid_t pid, pid_t tid)
{
    uint64_t stat[STAT_FIELDS] = {0};
    return process_read_stat(pid, tid, stat) && stat[STAT_STATE] == 'R' ? (int)stat[STAT_PROCESSOR] : -1;
}

/* schedstat is finer than stat, but optional in the kernel. */
uint64_t thread_cpu_time(pid_t pid, pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    if (process_read_thread(pid, tid, "schedstat", &content) && content.count)
        return strtoull(buffer_as_string(&content), NULL, 10);
    uint64_t stat[STAT_FIELDS] = {0};
    process_read_stat(pid, tid, stat);
    return (stat[STAT_FIRST_TICKS] + stat[STAT_FIRST_TICKS + 1]) * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool thread_outranks_caller(pid_t tid)
{
    int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE ||
           (policy >= 0 && getpriority(PRIO_PROCESS, (id_t)tid) < getpriority(PRIO_PROCESS, 0));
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
