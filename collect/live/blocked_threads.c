#include "collect/live/blocked_threads.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/live/process_memory.h"
#include "collect/live/processes.h"
#include "collect/user_state.h"

#include <unistd.h>

enum {
    KERNEL_THREAD_FLAG = 0x200000
};

struct search {
    const struct live_event *event;
    struct blocked_time *blocked;
    uint64_t start_time;
    uint64_t refused; /* threads whose place may not be read */
    struct process_memory memory;
    uint8_t stack[DEFAULT_STACK_KIB * 1024];
};

struct resting_place {
    uint64_t stack_pointer, address;
};

/* The text is "running", or else ends with the two. Returns false if it is refused. */
static bool read_place(pid_t pid, pid_t tid, struct resting_place *place)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!process_read_thread(pid, tid, "syscall", &text) || !text.count)
        return false;
    for (char *rest = (char *)buffer_as_string(&text), *word; (word = strtok_r(rest, " \n", &rest));)
        *place = (struct resting_place){place->address, strtoull(word, NULL, 16)};
    return true;
}

/* Asleep, in an uninterruptible wait, stopped or frozen. */
static bool is_blocked(pid_t pid, pid_t tid, uint64_t fields[STAT_FIELDS])
{
    return process_read_stat(pid, tid, fields) && !strchr("RZX", (int)fields[STAT_STATE]) &&
           !(fields[STAT_FLAGS] & KERNEL_THREAD_FLAG);
}

/* As the kernel would have written it, but for the time and the period, which are filled in when it is sent. */
static void append_sample(struct buffer *sample, struct search *search, pid_t pid, pid_t tid, uint64_t cpu,
                          struct resting_place place)
{
    const struct perf_event_attr *attr = &search->event->attr;
    struct perf_event_header header = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER};
    buffer_append(sample, &header, sizeof header);
    buffer_u64(sample, search->event->ids.items[0]);
    buffer_u64(sample, place.address);
    buffer_append(sample, (pid_t[]){pid, tid}, 2 * sizeof pid);
    buffer_u64(sample, 0);
    if (attr->sample_type & PERF_SAMPLE_CPU)
        buffer_u64(sample, cpu);
    buffer_u64(sample, 0);
    uint64_t broken_chain[] = {(uint64_t)PERF_CONTEXT_USER, place.address, (uint64_t)PERF_CONTEXT_USER};
    buffer_u64(sample, COUNT_OF(broken_chain));
    buffer_append(sample, broken_chain, sizeof broken_chain);
    process_memory_visit(&search->memory, tid);
    search->memory.spares_untouched = true;
    size_t size = process_memory_read_within(&search->memory, place.stack_pointer, search->stack,
                                             MIN_OF(sizeof search->stack, (size_t)attr->sample_stack_user));
    user_state_append_bare(sample, attr, place.address, place.stack_pointer, search->stack, size);
    ((struct perf_event_header *)sample->items)->size = (uint16_t)sample->count;
}

static void examine_thread(struct search *search, pid_t pid, pid_t tid)
{
    struct found_wait wait = {.since = search->start_time, .looked_at = nanoseconds_now()};
    uint64_t fields[STAT_FIELDS] = {0};
    struct resting_place place = {0};
    if (!is_blocked(pid, tid, fields))
        return;
    bool is_readable = read_place(pid, tid, &place);
    /* It has woken or ended, or is one of the workers that the kernel adds to a process. */
    if (is_readable ? !place.address : !is_blocked(pid, tid, fields))
        return;
    search->refused += !is_readable;
    CLEANUP(buffer_deinit) struct buffer sample = {0};
    append_sample(&sample, search, pid, tid, fields[STAT_PROCESSOR], place);
    blocked_time_add_found(search->blocked, (const void *)sample.items, wait, nanoseconds_now());
}

void blocked_threads_find(const struct samplers *samplers, const struct target *target, struct blocked_time *blocked,
                          struct warnings *warnings)
{
    /* A thread could wake on a CPU that is not watched, and would seem to wait for ever. */
    if (!CPU_EQUAL(&target->sampled, &target->online))
        return;
    AUTO_FREE struct search *search = NEW(struct search);
    search->event = samplers->events.items;
    search->blocked = blocked;
    search->start_time = nanoseconds_now();
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    target_list_processes(target, &pids);
    VECTOR_EACH(pid, &pids) {
        CLEANUP(u64_vector_deinit) u64_vector tids = {0};
        if ((pid_t)*pid != getpid())
            process_list_threads((pid_t)*pid, &tids);
        VECTOR_EACH(tid, &tids)
            if (target->kind != TARGET_PROCESSES || samplers_were_opened_on(samplers, *tid))
                examine_thread(search, (pid_t)*pid, (pid_t)*tid);
    }
    process_memory_deinit(&search->memory);
    if (search->refused)
        warnings_add(warnings,
                     error_detail(error_new("no stack for %s thread%s found blocked", COUNTED(search->refused)),
                                  "The time still counts. Reading where a thread already waits takes the "
                                  "right to debug it: record as root, or with CAP_SYS_PTRACE."));
}
