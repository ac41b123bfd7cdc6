#include "collect/live/usage/usage_events.h"

#include "collect/events/probe.h"
#include "collect/live/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Sampling needs its descriptors more, so counting takes one in this many at most. */
    DESCRIPTOR_SHARE = 8
};

static const struct counting_event {
    enum usage_counter counter;
    uint32_t type;
    uint64_t config;
} counting_events[] = {
    {USAGE_CPU_TIME, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {USAGE_CONTEXT_SWITCHES, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {USAGE_INSTRUCTIONS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {USAGE_CYCLES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {USAGE_CACHE_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
};

/* What one counter is opened on. */
struct subjects {
    enum target_kind kind;
    u64_vector numbers; /* threads or CPUs */
    int cgroup;         /* its descriptor, or -1 */
};

static bool is_by_cpu(enum target_kind kind)
{
    return kind == TARGET_CPUS || kind == TARGET_CGROUP;
}

static void list_subjects(const struct target *target, pid_t command, u64_vector *numbers)
{
    if (target->kind == TARGET_COMMAND) {
        VECTOR_PUSH(numbers, (uint64_t)command);
    } else if (is_by_cpu(target->kind)) {
        for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &target->sampled))
                VECTOR_PUSH(numbers, cpu);
    } else {
        CLEANUP(u64_vector_deinit) u64_vector pids = {0};
        target_list_processes(target, &pids);
        VECTOR_EACH(pid, &pids)
            process_list_threads((pid_t)*pid, numbers);
    }
}

static int open_one(const struct counting_event *event, const struct subjects *subjects, int number)
{
    bool by_cpu = is_by_cpu(subjects->kind);
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = event->type,
        .config = event->config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .inherit = !by_cpu,
        /* Switches happen in the kernel. The clock counts kernel time in any case. */
        .exclude_kernel = event->counter != USAGE_CONTEXT_SWITCHES,
        .exclude_hv = 1,
    };
    return event_open(attr, by_cpu ? subjects->cgroup : number, by_cpu ? number : -1,
                      subjects->kind == TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
}

/* A count of only some threads would mislead. */
static void open_all_or_none(const struct counting_event *event, const struct subjects *subjects,
                             descriptor_vector *descriptors)
{
    VECTOR_EACH(number, &subjects->numbers) {
        int descriptor = open_one(event, subjects, (int)*number);
        if (descriptor >= 0) {
            VECTOR_PUSH(descriptors, descriptor);
        } else if (errno != ESRCH) {
            descriptor_vector_deinit(descriptors);
            return;
        }
    }
}

void usage_events_init(struct usage_events *events, const struct target *target, pid_t command)
{
    *events = (struct usage_events){0};
    AUTO_CLOSE int cgroup = target->cgroup ? open(target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct subjects subjects = {.kind = target->kind, .cgroup = cgroup};
    list_subjects(target, command, &subjects.numbers);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    bool fits = subjects.numbers.count * COUNT_OF(counting_events) <= limit.rlim_cur / DESCRIPTOR_SHARE;
    for (size_t i = 0; fits && i < COUNT_OF(counting_events); i++) {
        const struct counting_event *event = &counting_events[i];
        /* A CPU's clock runs while it idles too. */
        if (event->counter != USAGE_CPU_TIME || !is_by_cpu(target->kind))
            open_all_or_none(event, &subjects, &events->of[event->counter]);
    }
    u64_vector_deinit(&subjects.numbers);
}

/* An event that had to share its hardware counter is scaled up to the whole time. */
static uint64_t read_scaled(int descriptor)
{
    struct {
        uint64_t value, enabled, running;
    } count;
    if (read(descriptor, &count, sizeof count) != sizeof count || !count.running)
        return 0;
    return (uint64_t)((__uint128_t)count.value * count.enabled / count.running);
}

void usage_events_read(const struct usage_events *events, struct usage *totals)
{
    for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++) {
        if (!events->of[counter].count)
            continue;
        totals->values[counter] = 0;
        VECTOR_EACH(descriptor, &events->of[counter])
            totals->values[counter] += read_scaled(*descriptor);
        /* A hypervisor can offer a hardware event that never counts. */
        if (counter < USAGE_INSTRUCTIONS || totals->values[counter])
            totals->measured |= UINT64_C(1) << counter;
    }
}

void usage_events_deinit(struct usage_events *events)
{
    for (size_t i = 0; i < USAGE_COUNTER_COUNT; i++)
        descriptor_vector_deinit(&events->of[i]);
}
