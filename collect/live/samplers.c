#include "collect/live/samplers.h"

#include "collect/events/open.h"
#include "collect/live/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    LARGEST_RING_BYTES = 2 << 20,
    LARGEST_STACK_RING_BYTES = 16 << 20,
    ALL_RINGS_BYTES = 128 << 20,
    ATTACH_ATTEMPTS = 4,
    MOST_THREADS_TO_WAKE = 256,
};

static bool kernel_takes(const struct perf_event_attr *attr)
{
    AUTO_CLOSE int descriptor = event_open(*attr, 0, -1, 0);
    return descriptor >= 0;
}

static struct kernel_abilities probe_abilities(void)
{
    struct perf_event_attr clock = layout_dummy_event().attr, build_ids = clock, lost = clock;
    clock.use_clockid = 1;
    clock.clockid = CLOCK_MONOTONIC;
    build_ids.build_id = 1;
    lost.read_format = READ_FORMAT_LOST;
    return (struct kernel_abilities){kernel_takes(&clock), kernel_takes(&build_ids), kernel_takes(&lost)};
}

/* It takes a descriptor for each thread, CPU and event. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* `subject` is a thread, a cgroup's descriptor, or -1 for everything. */
static struct error *open_on(struct samplers *samplers, int subject, enum event_scope scope, unsigned long flags)
{
    size_t slot = 0;
    AUTO_VECTOR descriptor_vector opened = {0}; /* borrowed, one for each placement */
    VECTOR_EACH(placement, &samplers->layout.placements) {
        slot += placement != samplers->layout.placements.items && placement->cpu != placement[-1].cpu;
        int leader = placement->leader < opened.count ? opened.items[placement->leader] : -1;
        int descriptor = event_open_in_group(placement->attr, subject, (int)placement->cpu, leader, flags);
        uint64_t id;
        if (descriptor < 0 || ioctl(descriptor, PERF_EVENT_IOC_ID, &id) != 0) {
            int code = errno;
            close_descriptor_at(&descriptor);
            struct error *error = event_explain_refusal(&samplers->layout.events.items[placement->event], scope, code);
            error->system_code = code;
            return error;
        }
        VECTOR_PUSH(&opened, descriptor);
        if (slot == samplers->cpus.count)
            VECTOR_PUSH(&samplers->cpus, (struct cpu_samplers){.number = (uint32_t)placement->cpu});
        VECTOR_PUSH(&samplers->cpus.items[slot].descriptors, descriptor);
        struct live_event *event = &samplers->events.items[placement->event];
        if (!event->ids.count)
            event->attr = placement->attr;
        VECTOR_PUSH(&event->ids, id);
    }
    return NULL;
}

static void unmap_rings(struct samplers *samplers)
{
    VECTOR_EACH(cpu, &samplers->cpus) {
        if (cpu->ring.control)
            munmap(cpu->ring.control, (size_t)getpagesize() + cpu->ring.size);
        cpu->ring = (struct ring){0};
    }
}

static void close_all(struct samplers *samplers)
{
    unmap_rings(samplers);
    VECTOR_EACH(cpu, &samplers->cpus)
        descriptor_vector_deinit(&cpu->descriptors);
    VECTOR_DEINIT(&samplers->cpus);
    VECTOR_DEINIT(&samplers->threads);
    VECTOR_EACH(event, &samplers->events)
        VECTOR_DEINIT(&event->ids);
}

static bool holds(const u64_vector *sorted, uint64_t number)
{
    size_t count = VECTOR_COUNT_UP_TO(sorted, number);
    return count && sorted->items[count - 1] == number;
}

static void list_target_threads(const struct target *target, u64_vector *threads)
{
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    target_list_processes(target, &pids);
    VECTOR_EACH(pid, &pids)
        process_list_threads((pid_t)*pid, threads);
    u64_vector_sort_unique(threads);
}

static struct error *open_thread(struct samplers *samplers, const struct target *target, pid_t tid,
                                 struct warnings *warnings)
{
    struct error *error = open_on(samplers, tid, SCOPE_OTHER_PROCESS, 0);
    if (!error) {
        VECTOR_PUSH(&samplers->threads, (uint64_t)tid);
        return NULL;
    }
    pid_t pid = process_status_id(tid, "\nTgid:");
    int code = error->system_code;
    if (code == ESRCH || (!pid && code != EMFILE)) {
        error_destroy(error);
        return NULL;
    }
    if ((code == EACCES || code == EPERM) && !holds(&target->pids, (uint64_t)pid)) {
        warnings_add(warnings, error_context(error, "child process %d is left out", pid));
        return NULL;
    }
    return pid ? error_context(error, "process %d", pid) : error;
}

/* Each wake-up visits every event that shares the ring, at the target's expense. */
static void drop_wake_up_marks(struct layout *layout)
{
    VECTOR_EACH(placement, &layout->placements) {
        if (placement->attr.watermark)
            placement->attr.wakeup_watermark = 0;
        placement->attr.watermark = 0;
    }
}

/*
 * A thread born during the attach may or may not have inherited the events. Opening them on it could count it twice,
 * and not doing so could miss it, so start again. A program that never stops making threads gets the last attempt.
 */
static struct error *open_processes(struct samplers *samplers, const struct target *target, struct warnings *warnings)
{
    bool settled = false;
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS && !settled; attempt++) {
        close_all(samplers);
        CLEANUP(u64_vector_deinit) u64_vector before = {0}, after = {0};
        list_target_threads(target, &before);
        if (before.count > MOST_THREADS_TO_WAKE)
            drop_wake_up_marks(&samplers->layout);
        VECTOR_EACH(tid, &before)
            TRY(open_thread(samplers, target, (pid_t)*tid, warnings));
        list_target_threads(target, &after);
        settled = true;
        VECTOR_EACH(tid, &after)
            settled &= holds(&before, *tid);
    }
    VECTOR_EACH(event, &samplers->events)
        if (!event->ids.count)
            return error_new("the process ended before recording could start");
    return NULL;
}

static struct error *open_cgroup(struct samplers *samplers, const char *directory)
{
    AUTO_CLOSE int cgroup = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup < 0)
        return error_from_errno(errno, "cannot open cgroup %s", directory);
    return error_context(open_on(samplers, cgroup, SCOPE_WHOLE_CPU, PERF_FLAG_PID_CGROUP), "cgroup %s", directory);
}

/* Returns 0 or an errno. */
static int map_rings_of_size(struct samplers *samplers, size_t size)
{
    VECTOR_EACH(cpu, &samplers->cpus) {
        void *memory =
            mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, cpu->descriptors.items[0], 0);
        if (memory == MAP_FAILED)
            return errno;
        cpu->ring = (struct ring){.control = memory, .data = (uint8_t *)memory + getpagesize(), .size = size};
    }
    return 0;
}

/* Rings are locked memory, of which an ordinary user has little: halve them until they fit. */
static struct error *map_rings(struct samplers *samplers, size_t largest)
{
    size_t size = LARGEST_RING_BYTES;
    VECTOR_EACH(event, &samplers->events)
        if (event->attr.sample_stack_user)
            size = LARGEST_STACK_RING_BYTES;
    while (size > largest || size * samplers->cpus.count > ALL_RINGS_BYTES)
        size /= 2;
    for (int code; (code = map_rings_of_size(samplers, size)); size /= 2) {
        unmap_rings(samplers);
        if ((code != EPERM && code != ENOMEM) || size <= (size_t)getpagesize())
            return event_explain_ring_refusal((size_t)getpagesize() + size, code);
    }
    VECTOR_EACH(cpu, &samplers->cpus)
        for (size_t i = 1; i < cpu->descriptors.count; i++)
            if (ioctl(cpu->descriptors.items[i], PERF_EVENT_IOC_SET_OUTPUT, cpu->descriptors.items[0]) != 0)
                return error_from_errno(errno, "cannot make the events share a ring buffer");
    return NULL;
}

struct error *samplers_init(struct samplers *samplers, const struct event_plan *plan, const struct target *target,
                            pid_t command, size_t largest_ring, struct warnings *warnings)
{
    *samplers = (struct samplers){0};
    raise_descriptor_limit();
    TRY(layout_init(&samplers->layout, plan, target, probe_abilities()));
    VECTOR_EACH(event, &samplers->layout.events)
        VECTOR_PUSH(&samplers->events, (struct live_event){.name = event->name});
    switch (target->kind) {
    case TARGET_COMMAND:
        TRY(open_on(samplers, command, SCOPE_OWN_PROCESS, 0));
        break;
    case TARGET_PROCESSES:
        TRY(open_processes(samplers, target, warnings));
        break;
    case TARGET_CPUS:
        TRY(open_on(samplers, -1, SCOPE_WHOLE_CPU, 0));
        break;
    case TARGET_CGROUP:
        TRY(open_cgroup(samplers, target->cgroup));
        break;
    }
    return map_rings(samplers, largest_ring);
}

struct error *samplers_switch(const struct samplers *samplers, bool on)
{
    VECTOR_EACH(cpu, &samplers->cpus)
        VECTOR_EACH(descriptor, &cpu->descriptors)
            if (ioctl(*descriptor, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
                return error_from_errno(errno, "cannot %s sampling", on ? "start" : "stop");
    return NULL;
}

bool samplers_were_opened_on(const struct samplers *samplers, uint64_t tid)
{
    return holds(&samplers->threads, tid);
}

struct pollfd samplers_watch(const struct cpu_samplers *cpu)
{
    return (struct pollfd){.fd = cpu->watched < cpu->descriptors.count ? cpu->descriptors.items[cpu->watched] : -1,
                           .events = POLLIN};
}

void samplers_note_watch(struct cpu_samplers *cpu, struct pollfd watch)
{
    cpu->watched += (watch.revents & (POLLHUP | POLLERR)) != 0;
}

struct wake_up samplers_wait(struct samplers *samplers, int other, uint64_t nanoseconds)
{
    size_t count = samplers->cpus.count;
    AUTO_FREE struct pollfd *watches = memory_zeroed(count + 1, sizeof *watches);
    for (size_t i = 0; i < count; i++)
        watches[i] = samplers_watch(&samplers->cpus.items[i]);
    watches[count] = (struct pollfd){.fd = other, .events = POLLIN};
    struct timespec limit = {(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
    ppoll(watches, count + 1, &limit, NULL);
    bool alive = false;
    for (size_t i = 0; i < count; i++) {
        struct cpu_samplers *cpu = &samplers->cpus.items[i];
        samplers_note_watch(cpu, watches[i]);
        alive |= cpu->watched < cpu->descriptors.count;
    }
    return (struct wake_up){.target_lives = alive, .other_is_ready = watches[count].revents != 0};
}

uint64_t samplers_count_lost(const struct samplers *samplers)
{
    VECTOR_EACH(event, &samplers->events)
        if (event->attr.read_format != READ_FORMAT_LOST)
            return 0;
    uint64_t lost = 0, value_and_lost[2];
    VECTOR_EACH(cpu, &samplers->cpus)
        VECTOR_EACH(descriptor, &cpu->descriptors)
            if (read(*descriptor, value_and_lost, sizeof value_and_lost) == sizeof value_and_lost)
                lost += value_and_lost[1];
    return lost;
}

void samplers_deinit(struct samplers *samplers)
{
    close_all(samplers);
    VECTOR_DEINIT(&samplers->events);
    layout_deinit(&samplers->layout);
}
