#include "collect/live/usage/usage_events.h"

#include "collect/events/open.h"
#include "collect/events/spare_counters.h"
#include "collect/live/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Sampling needs its descriptors more, so counting takes one in this many at most. */
    DESCRIPTOR_SHARE = 8
};

/* The most telling come first, for a PMU that has no room for all. */
static const struct counting_event {
    enum usage_counter counter;
    const char *name;
} counting_events[] = {
    {USAGE_CPU_TIME, "task-clock"}, {USAGE_CONTEXT_SWITCHES, "context-switches"}, {USAGE_INSTRUCTIONS, "instructions"},
    {USAGE_CYCLES, "cycles"},       {USAGE_CACHE_MISSES, "cache-misses"},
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

static int open_one(struct perf_event_attr attr, const struct subjects *subjects, int number)
{
    bool by_cpu = is_by_cpu(subjects->kind);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.inherit = !by_cpu;
    /* Switches happen in the kernel. The clock counts kernel time in any case. */
    attr.exclude_kernel = attr.type != PERF_TYPE_SOFTWARE || attr.config != PERF_COUNT_SW_CONTEXT_SWITCHES;
    return event_open(attr, by_cpu ? subjects->cgroup : number, by_cpu ? number : -1,
                      subjects->kind == TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
}

/* A count of only some threads, or of only some cores, would mislead. A thread that has ended gets -1. */
static void open_all_or_none(const struct event_plan *parts, const struct subjects *subjects,
                             descriptor_vector *descriptors)
{
    bool opened_any = false;
    VECTOR_EACH(number, &subjects->numbers)
        VECTOR_EACH(part, &parts->events) {
            if (is_by_cpu(subjects->kind) && part->some_cpus && !CPU_ISSET(*number, &part->cpus))
                continue;
            int descriptor = open_one(part->attr, subjects, (int)*number);
            if (descriptor < 0 && errno != ESRCH) {
                descriptor_vector_deinit(descriptors);
                return;
            }
            VECTOR_PUSH(descriptors, descriptor);
            opened_any |= descriptor >= 0;
        }
    if (!opened_any)
        descriptor_vector_deinit(descriptors);
}

void usage_events_init(struct usage_events *events, const struct target *target, pid_t command,
                       const struct event_plan *sampling)
{
    *events = (struct usage_events){0};
    AUTO_CLOSE int cgroup = target->cgroup ? open(target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct subjects subjects = {.kind = target->kind, .cgroup = cgroup};
    list_subjects(target, command, &subjects.numbers);
    CLEANUP(spare_counters_deinit) struct spare_counters spare;
    spare_counters_init(&spare, sampling);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t most_parts = is_by_cpu(target->kind) ? 1 : MAX_OF(spare.machine.core_pmu_count, 1);
    bool fits = subjects.numbers.count * COUNT_OF(counting_events) * most_parts <= limit.rlim_cur / DESCRIPTOR_SHARE;
    for (size_t i = 0; fits && i < COUNT_OF(counting_events); i++) {
        enum usage_counter counter = counting_events[i].counter;
        /* A CPU's clock runs while it idles too. */
        if (counter == USAGE_CPU_TIME && is_by_cpu(target->kind))
            continue;
        CLEANUP(event_plan_deinit) struct event_plan parts = spare_counters_take(&spare, counting_events[i].name);
        open_all_or_none(&parts, &subjects, &events->of[counter]);
        events->parts[counter] = MIN_OF(parts.events.count, most_parts);
    }
    u64_vector_deinit(&subjects.numbers);
}

/*
 * An event that had to share its hardware counter is scaled up to the whole time. Each part runs only while the thread
 * is on its kind of core, so only their sum tells how much time is missing.
 */
static uint64_t read_scaled(const int *parts, size_t count)
{
    uint64_t value = 0, enabled = 0, running = 0;
    for (size_t i = 0; i < count; i++) {
        struct {
            uint64_t value, enabled, running;
        } part;
        if (read(parts[i], &part, sizeof part) != sizeof part)
            return 0;
        value += part.value;
        running += part.running;
        enabled = MAX_OF(enabled, part.enabled);
    }
    return running ? (uint64_t)((__uint128_t)value * MAX_OF(enabled, running) / running) : 0;
}

void usage_events_read(const struct usage_events *events, struct usage *totals)
{
    for (enum usage_counter counter = 0; counter < USAGE_COUNTER_COUNT; counter++) {
        const descriptor_vector *descriptors = &events->of[counter];
        if (!descriptors->count)
            continue;
        totals->values[counter] = 0;
        for (size_t i = 0; i < descriptors->count; i += events->parts[counter])
            totals->values[counter] += read_scaled(&descriptors->items[i], events->parts[counter]);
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
