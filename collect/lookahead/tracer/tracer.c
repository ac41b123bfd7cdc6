#include "collect/lookahead/tracer/tracer.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "collect/lookahead/tracer/clock_event.h"
#include "collect/lookahead/tracer/poller.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct tracer {
    struct scheduler scheduler;
    struct poller poller;
    struct stop_signals signals;
    uint64_t charged_time, charged_traces, charged_running;
};

/*
 * While the recorder waits for a CPU, a stopped thread waits too. Since Linux 6.12 a short time slice lets a waking
 * thread in sooner, and needs no privilege. The threads that make the stops inherit it.
 */
static void ask_for_prompt_scheduling(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {.size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .slice = 600000};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

struct tracer *tracer_create(const struct tracer_setup *setup)
{
    struct tracer *tracer = NEW(struct tracer);
    scheduler_init(&tracer->scheduler, setup);
    stop_signals_init(&tracer->signals);
    ask_for_prompt_scheduling();
    tracer->charged_time = clock_nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    return tracer;
}

const struct live_event *tracer_events(const struct tracer *tracer, size_t *count)
{
    *count = EVENT_COUNT;
    return tracer->scheduler.outbox.events;
}

static void read_tick(struct scheduler *scheduler, struct cursor body)
{
    uint64_t fields = scheduler->setup.samplers->events.items[0].attr.sample_type;
    cursor_u64(&body); /* the event's id */
    struct call_chain place = {.count = 1, .frames = {cursor_u64(&body)}};
    struct sample_origin origin = {.period = scheduler->tick_period};
    origin.pid = (pid_t)cursor_u32(&body);
    origin.tid = (pid_t)cursor_u32(&body);
    origin.time = cursor_u64(&body);
    if (fields & PERF_SAMPLE_CPU)
        origin.cpu = (uint32_t)cursor_u64(&body);
    uint64_t depth = fields & PERF_SAMPLE_CALLCHAIN ? cursor_u64(&body) : 0;
    for (size_t count = 0; depth-- && !body.failed;) {
        uint64_t address = cursor_u64(&body);
        if (address < PERF_CONTEXT_MAX && count < MOST_FRAMES) {
            place.frames[count++] = address;
            place.count = count;
        }
    }
    struct user_state user = user_state_read(&body, &scheduler->setup.samplers->events.items[0].attr);
    struct unwind_state state;
    place.stack = user_state_prepare(&user, &state) ? &state : NULL;
    /* A thread in another PID namespace has no ID here. */
    if (origin.tid > 0)
        scheduler_note_tick(scheduler, origin, &place);
}

static uint64_t side_record_time(const struct scheduler *scheduler, const struct perf_event_header *record)
{
    bool has_cpu = scheduler->setup.samplers->events.items[0].attr.sample_type & PERF_SAMPLE_CPU;
    struct cursor bytes = cursor_over(record, record->size);
    cursor_seek(&bytes, record->size - (has_cpu ? 3 : 2) * sizeof(uint64_t));
    return cursor_u64(&bytes);
}

static bool rings_wake_us(const struct scheduler *scheduler)
{
    return scheduler->setup.samplers->events.items[0].attr.watermark;
}

static struct error *read_record(void *context, const struct perf_event_header *record)
{
    struct scheduler *scheduler = context;
    struct cursor body = cursor_over(record + 1, record->size - sizeof *record);
    if (rings_wake_us(scheduler))
        scheduler_note_interrupt(scheduler);
    if (record->type == PERF_RECORD_SAMPLE) {
        read_tick(scheduler, body);
        return NULL;
    }
    outbox_add_record(&scheduler->outbox, record);
    pid_t pid = (pid_t)cursor_u32(&body);
    cursor_u32(&body); /* the parent */
    pid_t tid = (pid_t)cursor_u32(&body);
    uint64_t time = side_record_time(scheduler, record);
    if (record->type == PERF_RECORD_FORK)
        scheduler_note_birth(scheduler, pid, tid, time);
    else if (record->type == PERF_RECORD_EXIT)
        scheduler_note_exit(scheduler, pid, tid, time);
    else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
        scheduler_note_exec(scheduler, pid, time);
    return NULL;
}

static struct error *read_rings(struct scheduler *scheduler)
{
    struct record_sink sink = {.context = scheduler, .record = read_record};
    VECTOR_EACH(cpu, &scheduler->setup.samplers->cpus)
        TRY(ring_drain(&cpu->ring, &sink));
    return NULL;
}

/* Returns when to look again. */
static uint64_t look_for_ticks(struct tracer *tracer)
{
    struct scheduler *scheduler = &tracer->scheduler;
    if (!scheduler->has_perf_events)
        return poller_step(&tracer->poller, scheduler);
    /* A damaged ring fails again in tracer_flush(), which reports it. */
    error_destroy(read_rings(scheduler));
    return rings_wake_us(scheduler) ? UINT64_MAX : nanoseconds_now() + scheduler->tick_period / 4;
}

bool tracer_run(struct tracer *tracer, int other, int milliseconds)
{
    struct scheduler *scheduler = &tracer->scheduler;
    stop_signals_admit(&tracer->signals);
    uint64_t end = nanoseconds_now() + (uint64_t)milliseconds * 1000000;
    struct wake_up wake_up = {0};
    do {
        scheduler_collect(scheduler, false);
        uint64_t next_scan = look_for_ticks(tracer);
        uint64_t next_stop = scheduler_start_stops(scheduler), now = nanoseconds_now();
        uint64_t until = MIN_OF(MIN_OF(next_scan, next_stop), end);
        wake_up = samplers_wait(scheduler->setup.samplers, other, until > now ? until - now : 0);
        if (!scheduler->has_perf_events)
            wake_up.target_lives = tracer->poller.processes.count > 0;
    } while (!wake_up.other_is_ready && nanoseconds_now() < end &&
             (wake_up.target_lives || scheduler->setup.target->kind != TARGET_PROCESSES));
    scheduler_collect(scheduler, true);
    return wake_up.target_lives;
}

/* Rounds in which the target was idle are not charged, or hours of them would weigh on its next work. */
static void charge_own_time(struct tracer *tracer)
{
    uint64_t time = clock_nanoseconds(CLOCK_PROCESS_CPUTIME_ID), traces = tracer->scheduler.setup.summary->traces;
    uint64_t running = tracer->scheduler.setup.summary->cpu_time;
    if (traces > tracer->charged_traces || running > tracer->charged_running)
        budget_charge_own_time(&tracer->scheduler.budget, time - tracer->charged_time, traces - tracer->charged_traces);
    tracer->charged_time = time;
    tracer->charged_traces = traces;
    tracer->charged_running = running;
}

struct error *tracer_flush(struct tracer *tracer, bool is_last)
{
    if (tracer->scheduler.setup.options.counts_own_time)
        charge_own_time(tracer);
    TRY(read_rings(&tracer->scheduler));
    return outbox_flush(&tracer->scheduler.outbox, &tracer->scheduler.setup, is_last);
}

void tracer_destroy(struct tracer *tracer)
{
    if (!tracer)
        return;
    scheduler_deinit(&tracer->scheduler);
    poller_deinit(&tracer->poller);
    stop_signals_deinit(&tracer->signals);
    free(tracer);
}
