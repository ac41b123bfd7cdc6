#include "collect/lookahead/tracer/tracer.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "collect/lookahead/tracer/holder.h"
#include "collect/lookahead/tracer/outbox.h"
#include "collect/lookahead/tracer/poller.h"
#include "collect/lookahead/tracer/scout.h"
#include "collect/lookahead/tracer/summary.h"
#include "collect/lookahead/tracer/tuning.h"

#include <sys/eventfd.h>

struct tracer {
    struct tracer_setup setup;
    struct crew crew;
    struct holder *holders; /* one for each ring; without any, the poller does their work */
    size_t holder_count;
    struct scout scout;
    struct poller poller;
    struct harvest harvest;
    struct outbox outbox;
    uint64_t own_time; /* at the last round, less what threads had charged themselves */
};

struct task_end {
    uint64_t time;
    pid_t pid, tid;
};

typedef VECTOR(struct task_end) task_ends;

struct error *tracer_create(const struct tracer_setup *setup, struct tracer **created)
{
    struct tracer *tracer = *created = NEW(struct tracer);
    struct samplers *samplers = setup->samplers;
    tracer->setup = *setup;
    setup->summary->budget = tuning_budget(&setup->options);
    crew_init(&tracer->crew, setup);
    outbox_init(&tracer->outbox, samplers->events.items, tracer->crew.tick_period, setup->call_chains);
    tracer->poller = (struct poller){.crew = &tracer->crew,
                                     .setup = &tracer->setup,
                                     .harvest = &tracer->harvest,
                                     .ticks = &tracer->outbox.events[EVENT_TICKS]};
    tracer->holders = memory_zeroed(samplers->cpus.count, sizeof *tracer->holders);
    for (size_t i = 0; i < samplers->cpus.count; i++)
        holder_init(&tracer->holders[tracer->holder_count++], &tracer->crew, samplers, i);
    for (size_t i = 0; i < tracer->holder_count; i++)
        TRY(holder_start(&tracer->holders[i]));
    if (!tracer->crew.has_young_threads)
        return NULL;
    return scout_start(&tracer->scout, &tracer->crew);
}

const struct live_event *tracer_events(const struct tracer *tracer, size_t *count)
{
    *count = EVENT_COUNT;
    return tracer->outbox.events;
}

static bool target_lives(const struct tracer *tracer)
{
    bool lives = tracer->poller.processes.count > 0;
    for (size_t i = 0; i < tracer->holder_count; i++)
        lives |= !__atomic_load_n(&tracer->holders[i].target_has_ended, __ATOMIC_RELAXED);
    return lives;
}

bool tracer_run(struct tracer *tracer, int other, int milliseconds)
{
    stop_gate_admit_signals(&tracer->crew.gate);
    uint64_t end = nanoseconds_now() + (uint64_t)milliseconds * 1000000;
    struct pollfd watches[] = {{other, POLLIN, 0}, {tracer->crew.workbenches.bell, POLLIN, 0}};
    do {
        uint64_t next = tracer->holder_count ? end : poller_step(&tracer->poller, tracer->outbox.flush_time);
        struct timespec limit = time_until(MIN_OF(next, end));
        ppoll(watches, COUNT_OF(watches), &limit, NULL);
        if (watches[1].revents)
            workbench_pool_tend(&tracer->crew.workbenches);
    } while (!watches[0].revents && nanoseconds_now() < end);
    return target_lives(tracer);
}

static void dismiss_crew(struct tracer *tracer)
{
    eventfd_write(tracer->crew.dismissal, 1);
    thread_join(&tracer->scout.thread);
    for (size_t i = 0; i < tracer->holder_count; i++)
        thread_join(&tracer->holders[i].thread);
}

static struct error *send_side_records(struct tracer *tracer, struct buffer *records, task_ends *ends)
{
    const struct record_sink *sink = tracer->setup.sink;
    for (size_t at = 0; at < records->count;) {
        const struct perf_event_header *record = (const void *)(records->items + at);
        at += record->size;
        /* A loss is reported in the name of the next event that writes, and no reader knows a fuse. */
        if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_THROTTLE)
            memcpy(records->items + at - sizeof(uint64_t), tracer->outbox.events[EVENT_TICKS].ids.items,
                   sizeof(uint64_t));
        TRY(sink->record(sink->context, record));
        if (record->type != PERF_RECORD_EXIT)
            continue;
        struct cursor body = cursor_over(record + 1, record->size - sizeof *record);
        struct task_end end = {.time = record_trailer(&tracer->outbox.events[EVENT_TICKS].attr, record).time};
        end.pid = (pid_t)cursor_u32(&body);
        cursor_take(&body, sizeof(uint32_t)); /* the parent */
        end.tid = (pid_t)cursor_u32(&body);
        VECTOR_PUSH(ends, end);
    }
    records->count = 0;
    return NULL;
}

static void take_end(struct tracer *tracer, const struct task_end *end)
{
    roster_forget(&tracer->crew.roster, end->tid);
    if (end->pid == end->tid)
        outbox_end_process(&tracer->outbox, end->pid);
}

/* Holders cannot ask whether a process is admitted, so they go by the last answer. */
static bool admits(struct tracer *tracer, pid_t pid)
{
    const struct tracer_options *options = &tracer->setup.options;
    if (!options->admits)
        return true;
    bool is_admitted = options->admits(options->context, pid);
    roster_set_admitted(&tracer->crew.roster, pid, is_admitted);
    return is_admitted;
}

static void take_finding(struct tracer *tracer, struct finding finding)
{
    const struct tracer_setup *setup = &tracer->setup;
    bool is_admitted = admits(tracer, finding.origin.pid);
    if (is_admitted)
        summary_count(setup->summary, &finding);
    if (finding.stop_time && setup->paused)
        setup->paused(setup->context, finding.origin.tid, finding.stop_time);
    if (is_admitted && finding.start.frames.count)
        outbox_add(&tracer->outbox, finding);
    else
        finding_deinit(&finding);
}

static int compare_findings(const void *left, const void *right)
{
    return compare_u64(((const struct finding *)left)->origin.time, ((const struct finding *)right)->origin.time);
}

static void take_in_order(struct tracer *tracer, finding_vector *findings, task_ends *ends)
{
    VECTOR_SORT(findings, compare_findings);
    VECTOR_SORT_BY_KEY(ends);
    size_t ended = 0;
    VECTOR_EACH(finding, findings) {
        for (; ended < ends->count && ends->items[ended].time < finding->origin.time; ended++)
            take_end(tracer, &ends->items[ended]);
        take_finding(tracer, *finding);
    }
    for (; ended < ends->count; ended++)
        take_end(tracer, &ends->items[ended]);
    findings->count = 0;
}

/*
 * On a busy machine all the recorder's work is the target's loss. Its start is not charged, nor are rounds without
 * ticks, or hours of them would weigh on the target's next work.
 */
static void charge_own_time(struct tracer *tracer, bool had_ticks)
{
    struct crew *crew = &tracer->crew;
    uint64_t time = clock_nanoseconds(CLOCK_PROCESS_CPUTIME_ID),
             charged = __atomic_load_n(&crew->charged_own_time, __ATOMIC_RELAXED);
    int64_t more = (int64_t)(time - charged - tracer->own_time);
    if (had_ticks && tracer->outbox.flush_time && more > 0)
        budget_charge(&crew->budget, (struct expenses){.fixed = (uint64_t)more});
    tracer->own_time = time - charged;
    budget_totals(&crew->budget, &tracer->setup.summary->cpu_time, &tracer->setup.summary->whole_cost);
}

struct error *tracer_flush(struct tracer *tracer, bool is_last)
{
    uint64_t time = nanoseconds_now();
    __atomic_store_n(&tracer->crew.round_time, time, __ATOMIC_RELAXED);
    if (is_last)
        dismiss_crew(tracer);
    finding_vector *findings = &tracer->harvest.findings;
    for (size_t i = 0; i < tracer->holder_count; i++)
        TRY(holder_collect(&tracer->holders[i], &tracer->harvest));
    charge_own_time(tracer, findings->count);
    task_ends ends = {0};
    struct error *error = send_side_records(tracer, &tracer->harvest.side_records, &ends);
    take_in_order(tracer, findings, &ends);
    VECTOR_DEINIT(&ends);
    return error ? error : outbox_flush(&tracer->outbox, &tracer->setup, time);
}

void tracer_destroy(struct tracer *tracer)
{
    if (!tracer)
        return;
    dismiss_crew(tracer);
    for (size_t i = 0; i < tracer->holder_count; i++)
        holder_deinit(&tracer->holders[i]);
    free(tracer->holders);
    poller_deinit(&tracer->poller);
    finding_vector_deinit(&tracer->harvest.findings);
    buffer_deinit(&tracer->harvest.side_records);
    outbox_deinit(&tracer->outbox);
    crew_deinit(&tracer->crew);
    free(tracer);
}
