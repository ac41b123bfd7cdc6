#include "collect/lookahead/tracer/poller.h"

#include "base/clock.h"
#include "base/interner.h"
#include "collect/live/processes.h"
#include "collect/lookahead/tracer/clock_event.h"

#include <string.h>
#include <unistd.h>

enum {
    LEAST_SCAN_PERIOD = 1000000,
    MOST_SCAN_PERIOD = 50000000,
    REST_PER_SCAN_TIME = 10, /* so that thousands of threads take a tenth of a CPU at most */
};

static struct error *queue_record(void *outbox, const struct perf_event_header *record)
{
    outbox_add_record(outbox, record);
    return NULL;
}

static uint64_t hash_code_mappings(pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    process_read(tid, "maps", &maps);
    buffer_u8(&maps, 0);
    uint64_t hash = 0;
    for (char *rest = (char *)maps.items, *line; (line = strsep(&rest, "\n"));) {
        const char *rights = strchr(line, ' ');
        if (rights && strlen(rights) > 3 && rights[3] == 'x')
            hash = hash_pair(hash, hash_bytes(line, strlen(line)));
    }
    return hash;
}

/* The change is dated to the last look, since a trace may have met the new code before this one. */
static void describe_changes(struct poller *poller, struct scheduler *scheduler, struct polled_task *process, pid_t tid)
{
    uint64_t hash = hash_code_mappings(tid);
    if (!hash || hash == process->code_hash)
        return;
    process->code_hash = hash;
    struct record_sink sink = {.context = &scheduler->outbox, .record = queue_record};
    poller->synthesizer.sink = &sink;
    poller->synthesizer.event = &scheduler->outbox.events[EVENT_TICKS];
    poller->synthesizer.time = MAX_OF(poller->last_scan_time, scheduler->outbox.flush_time);
    error_destroy(synthesize_process(&poller->synthesizer, process->pid));
    poller->synthesizer.sink = NULL;
}

static void read_thread_file(pid_t pid, pid_t tid, const char *name, struct buffer *content)
{
    AUTO_FREE char *path = string_format("task/%d/%s", tid, name);
    process_read(pid, path, content);
}

/* In user and kernel mode. schedstat is finer than stat, but optional in the kernel. */
static uint64_t thread_cpu_time(pid_t pid, pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    read_thread_file(pid, tid, "schedstat", &text);
    if (text.count)
        return strtoull(buffer_as_string(&text), NULL, 10);
    read_thread_file(pid, tid, "stat", &text);
    char *field = strrchr(buffer_as_string(&text), ')');
    const int fields_before_times = 12;
    for (int i = 0; field && i < fields_before_times; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    uint64_t user = strtoull(field, &field, 10);
    return (user + strtoull(field, NULL, 10)) * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

static void add_process(struct poller *poller, uint64_t pid)
{
    MAP_PUT(&poller->processes, pid, 0)->pid = (pid_t)pid;
}

static void find_children(struct poller *poller, pid_t pid, pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer children = {0};
    read_thread_file(pid, tid, "children", &children);
    char *rest = (char *)buffer_as_string(&children);
    for (uint64_t child; (child = strtoull(rest, &rest, 10));)
        add_process(poller, child);
}

/* Returns whether it has run since the last scan. */
static bool scan_thread(struct poller *poller, struct scheduler *scheduler, pid_t pid, pid_t tid)
{
    struct polled_task *thread = MAP_PUT(&poller->threads, (uint64_t)tid, 0);
    uint64_t cpu_time = thread_cpu_time(pid, tid), before = thread->cpu_time;
    thread->pid = pid;
    thread->scan = poller->scan;
    thread->cpu_time = MAX_OF(cpu_time, before);
    /* What a thread had run before the first scan is not part of the recording. */
    if (cpu_time > before && poller->scan > 1)
        scheduler_note_tick(scheduler, (struct sample_origin){pid, tid, 0, nanoseconds_now(), cpu_time - before}, NULL);
    return cpu_time > before;
}

static void scan_process(struct poller *poller, struct scheduler *scheduler, size_t index)
{
    pid_t pid = poller->processes.items[index].pid, busy = 0;
    CLEANUP(u64_vector_deinit) u64_vector tids = {0};
    process_list_threads(pid, &tids);
    VECTOR_EACH(tid, &tids) {
        if (!scan_thread(poller, scheduler, pid, (pid_t)*tid))
            continue;
        busy = (pid_t)*tid;
        find_children(poller, pid, busy);
    }
    struct polled_task *process = &poller->processes.items[index];
    if (tids.count)
        process->scan = poller->scan;
    if (busy)
        describe_changes(poller, scheduler, process, busy);
}

static void forget_ended_tasks(struct poller *poller, struct scheduler *scheduler)
{
    for (size_t i = poller->threads.count; i--;) {
        struct polled_task thread = poller->threads.items[i];
        if (thread.scan == poller->scan)
            continue;
        scheduler_note_exit(scheduler, thread.pid, (pid_t)thread.id, nanoseconds_now());
        MAP_REMOVE(&poller->threads, thread.id, 0);
    }
    for (size_t i = poller->processes.count; i--;)
        if (poller->processes.items[i].scan != poller->scan)
            MAP_REMOVE(&poller->processes, poller->processes.items[i].id, 0);
}

/* Slow but sure: the lists of children are optional in the kernel, and a cgroup gains members from outside. */
static void search_processes(struct poller *poller, const struct tracer_setup *setup)
{
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    if (setup->target->kind == TARGET_COMMAND) {
        VECTOR_PUSH(&pids, (uint64_t)setup->command);
        process_add_descendants(&pids);
    }
    target_list_processes(setup->target, &pids);
    VECTOR_EACH(pid, &pids)
        add_process(poller, *pid);
}

uint64_t poller_step(struct poller *poller, struct scheduler *scheduler)
{
    const uint64_t scans_per_search = 64;
    uint64_t start = nanoseconds_now();
    if (start < poller->next_scan_time)
        return poller->next_scan_time;
    if (poller->scan++ % scans_per_search == 0)
        search_processes(poller, &scheduler->setup);
    uint64_t before = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < poller->processes.count; i++)
        scan_process(poller, scheduler, i);
    forget_ended_tasks(poller, scheduler);

    uint64_t work = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - before;
    uint64_t period = MIN_OF(MAX_OF(scheduler->tick_period, LEAST_SCAN_PERIOD), MOST_SCAN_PERIOD);
    poller->last_scan_time = start;
    return poller->next_scan_time = start + MAX_OF(period, work * REST_PER_SCAN_TIME);
}

void poller_deinit(struct poller *poller)
{
    MAP_DEINIT(&poller->processes);
    MAP_DEINIT(&poller->threads);
    synthesizer_deinit(&poller->synthesizer);
}
