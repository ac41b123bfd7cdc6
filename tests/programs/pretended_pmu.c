/*
 * Preloaded, it gives a program the machine that is described under $PMU_ROOT. Hardware events become the kernel's
 * clock, or with $PMU_SILENT an event that never fires. Branch stacks open only then. A group holds $PMU_COUNTERS
 * hardware events. Each event that is opened on another process gets a line in $PMU_ROOT/opened.
 */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64 /* as in hotfeed, which then calls open64 and fopen64 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum {
    MOST_DESCRIPTORS = 4096
};

static struct group {
    unsigned long long leader_config;
    int counters;
} groups[MOST_DESCRIPTORS];

static const char *moved(const char *path, char *room)
{
    static const char *const described[] = {"/sys/bus/event_source/devices", "/proc/cpuinfo",
                                            "/proc/sys/kernel/nmi_watchdog"};
    for (size_t i = 0; i < sizeof described / sizeof *described; i++)
        if (strncmp(path, described[i], strlen(described[i])) == 0) {
            snprintf(room, PATH_MAX, "%s%s", getenv("PMU_ROOT"), path);
            return room;
        }
    return path;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names are reserved. */
int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char room[PATH_MAX];
    return openat(AT_FDCWD, moved(path, room), flags, mode);
}

FILE *fopen(const char *path, const char *mode)
{
    char room[PATH_MAX];
    return REAL(fopen)(moved(path, room), mode);
}

DIR *opendir(const char *path)
{
    char room[PATH_MAX];
    return REAL(opendir)(moved(path, room));
}

static void note(const struct perf_event_attr *attr, int cpu, int leader)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/opened", getenv("PMU_ROOT"));
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    dprintf(file, "%u %llu %d %d %lld\n", attr->type, attr->config, attr->sample_period != 0, cpu,
            leader < 0 ? -1 : (long long)groups[leader].leader_config);
    close(file);
}

static int setting(const char *name)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static long refuse(int code)
{
    errno = code;
    return -1;
}

static long open_hardware(const struct perf_event_attr *asked, int subject, int cpu, int leader, long flags)
{
    bool is_silent = getenv("PMU_SILENT");
    if (asked->branch_sample_type && !is_silent)
        return refuse(EOPNOTSUPP);
    if (leader >= 0 && groups[leader].counters >= setting("PMU_COUNTERS"))
        return refuse(EINVAL);

    struct perf_event_attr attr = *asked;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = is_silent ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_TASK_CLOCK;
    attr.config1 = attr.branch_sample_type = 0;
    attr.sample_type &= ~(unsigned long long)PERF_SAMPLE_BRANCH_STACK;
    /* A hybrid's PMUs count on one CPU each: the big core's on $PMU_BIG, and the other on $PMU_SMALL. */
    if (cpu < 0 && subject)
        cpu = setting(asked->config >> 32 > PERF_TYPE_RAW ? "PMU_SMALL" : "PMU_BIG");
    long descriptor = REAL(syscall)(SYS_perf_event_open, &attr, subject, cpu, leader, flags);
    if (descriptor < 0 || descriptor >= MOST_DESCRIPTORS)
        return descriptor;
    groups[descriptor] = (struct group){asked->config, 1};
    if (leader >= 0)
        groups[leader].counters++;
    if (subject)
        note(asked, cpu, leader);
    return descriptor;
}

long syscall(long number, ...)
{
    long words[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(rest, long);
    va_end(rest);
    const struct perf_event_attr *attr = (const void *)words[0];
    if (number == SYS_perf_event_open && attr && attr->type != PERF_TYPE_SOFTWARE)
        return open_hardware(attr, (int)words[1], (int)words[2], (int)words[3], words[4]);
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
