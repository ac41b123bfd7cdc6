#include "collect/lookahead/tracer/poller.h"

#include "base/clock.h"
#include "base/interner.h"
#include "collect/live/memory_map.h"
#include "collect/live/processes.h"
#include "collect/lookahead/tracer/forced_stop.h"
#include "collect/lookahead/tracer/thread_status.h"

#include <string.h>
#include <sys/mman.h>

enum {
    LEAST_SCAN_PERIOD = 1000000,
    MOST_SCAN_PERIOD = 50000000,
    REST_PER_SCAN_TIME = 10, /* so that thousands of threads take a tenth of a CPU at most */
    MOST_OWED_TRACES = 8,
};

static struct error *queue_record(void *records, const struct perf_event_header *record)
{
    buffer_append(records, record, record->size);
    return NULL;
}

static uint64_t hash_code_mappings(pid_t tid)
{
    CLEANUP(memory_map_deinit) struct memory_map map = {0};
    memory_map_read(&map, tid);
    uint64_t hash = 0;
    VECTOR_EACH(mapping, &map.mappings) {
        mapping->record.pid = 0; /* any of the threads may be asked */
        if (mapping->record.protection & PROT_EXEC)
            hash = hash_pair(hash ^ hash_bytes(mapping->path, strlen(mapping->path)),
                             hash_bytes(&mapping->record, sizeof mapping->record));
    }
    return hash;
}

/* The change is dated to the last look, since a trace may have met the new code before this one. */
static void describe_changes(struct poller *poller, struct polled_task *process, pid_t tid)
{
    uint64_t hash = hash_code_mappings(tid);
    if (!hash || hash == process->code_hash)
        return;
    process->code_hash = hash;
    struct record_sink sink = {.context = &poller->harvest->side_records, .record = queue_record};
    poller->synthesizer.sink = &sink;
    poller->synthesizer.event = poller->ticks;
    poller->synthesizer.time = poller->last_scan_time;
    error_destroy(synthesize_process(&poller->synthesizer, process->pid));
    poller->synthesizer.sink = NULL;
}

/* A thread that sleeps now, or is in a system call, is tried again when it has run some more. */
static void trace_if_due(struct poller *poller, struct polled_task *thread, uint64_t running)
{
    struct crew *crew = poller->crew;
    double period = (double)crew->tick_period, interval = budget_ticks_per_trace(&crew->budget) * period;
    struct expenses expenses = {.running = running,
                                .ticks = (uint64_t)((double)running / period + budget_random(&crew->budget))};
    for (thread->credit += (double)running / interval; thread->credit >= 1; thread->credit--) {
        struct finding finding = {.origin = {thread->pid, (pid_t)thread->id, 0, nanoseconds_now(), (uint64_t)interval},
                                  .stands_for = (uint64_t)interval,
                                  .cause = UNTRACED_MISSED};
        if (thread->credit < (double)MOST_OWED_TRACES && !expenses.attempts++)
            force_stop_and_trace(crew, &finding);
        expenses.tracing += finding.pause;
        if (thread->credit < (double)MOST_OWED_TRACES && finding.cause == UNTRACED_MISSED) {
            finding_deinit(&finding);
            break;
        }
        VECTOR_PUSH(&poller->harvest->findings, finding);
    }
    expenses.attempts = MIN_OF(expenses.attempts, 1);
    budget_charge(&crew->budget, expenses);
}

/* Returns whether it has run since the last scan. */
static bool scan_thread(struct poller *poller, pid_t pid, pid_t tid)
{
    struct polled_task *thread = MAP_PUT(&poller->threads, (uint64_t)tid, 0);
    uint64_t cpu_time = thread_cpu_time(pid, tid), before = thread->cpu_time;
    thread->credit = thread->scan ? thread->credit : budget_random(&poller->crew->budget);
    thread->pid = pid;
    thread->scan = poller->scan;
    thread->cpu_time = MAX_OF(cpu_time, before);
    /* What a thread had run before the first scan is not part of the recording. */
    const struct tracer_options *options = &poller->crew->options;
    if (cpu_time > before && poller->scan > 1 && (!options->admits || options->admits(options->context, pid)))
        trace_if_due(poller, thread, cpu_time - before);
    return cpu_time > before;
}

static void scan_process(struct poller *poller, size_t index)
{
    pid_t pid = poller->processes.items[index].pid, busy = 0;
    CLEANUP(u64_vector_deinit) u64_vector tids = {0}, children = {0};
    process_list_threads(pid, &tids);
    VECTOR_EACH(tid, &tids) {
        if (!scan_thread(poller, pid, (pid_t)*tid))
            continue;
        busy = (pid_t)*tid;
        process_list_children(pid, busy, &children);
    }
    VECTOR_EACH(child, &children)
        MAP_PUT(&poller->processes, *child, 0)->pid = (pid_t)*child;
    struct polled_task *process = &poller->processes.items[index];
    if (tids.count)
        process->scan = poller->scan;
    if (busy)
        describe_changes(poller, process, busy);
}

static void forget_ended_tasks(struct poller *poller)
{
    for (size_t i = poller->threads.count; i--;)
        if (poller->threads.items[i].scan != poller->scan)
            MAP_REMOVE(&poller->threads, poller->threads.items[i].id, 0);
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
        MAP_PUT(&poller->processes, *pid, 0)->pid = (pid_t)*pid;
}

uint64_t poller_step(struct poller *poller, uint64_t flush_time)
{
    const uint64_t scans_per_search = 64;
    uint64_t start = nanoseconds_now();
    if (start < poller->next_scan_time)
        return poller->next_scan_time;
    poller->last_scan_time = MAX_OF(poller->last_scan_time, flush_time);
    if (poller->scan++ % scans_per_search == 0)
        search_processes(poller, poller->setup);
    uint64_t before = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < poller->processes.count; i++)
        scan_process(poller, i);
    forget_ended_tasks(poller);

    uint64_t work = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - before;
    uint64_t period = MIN_OF(MAX_OF(poller->crew->tick_period, LEAST_SCAN_PERIOD), MOST_SCAN_PERIOD);
    poller->last_scan_time = start;
    return poller->next_scan_time = start + MAX_OF(period, work * REST_PER_SCAN_TIME);
}

void poller_deinit(struct poller *poller)
{
    MAP_DEINIT(&poller->processes);
    MAP_DEINIT(&poller->threads);
    synthesizer_deinit(&poller->synthesizer);
}
