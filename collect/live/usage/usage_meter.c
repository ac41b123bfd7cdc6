#include "collect/live/usage/usage_meter.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/live/usage/usage_events.h"
#include "collect/live/usage/usage_proc.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <time.h>

struct usage_meter {
    const struct target *target;
    struct usage_events events;
    struct usage_proc proc;
    struct usage waited_before; /* what our own children had used at the start */
    struct usage last;          /* the totals so far */
    uint64_t highest_resident;
    uint64_t step;
    struct usage_series series;
    struct thread thread;
    sem_t stop;
};

static struct usage waited_children(void)
{
    struct rusage used = {0};
    getrusage(RUSAGE_CHILDREN, &used);
    return (struct usage){.values = {
                              [USAGE_CPU_TIME] = (uint64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * SECOND_NS +
                                                 (uint64_t)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000,
                              [USAGE_CONTEXT_SWITCHES] = (uint64_t)(used.ru_nvcsw + used.ru_nivcsw),
                              [USAGE_PAGE_FAULTS] = (uint64_t)(used.ru_minflt + used.ru_majflt),
                              [USAGE_RESIDENT_BYTES] = (uint64_t)used.ru_maxrss * 1024,
                          }};
}

/* /proc has forgotten the command, but waiting for it told what it used. */
static void add_ended_command(const struct usage_meter *meter, struct usage *totals)
{
    struct usage waited = waited_children();
    for (size_t i = 0; i < USAGE_RESIDENT_BYTES; i++)
        totals->values[i] = MAX_OF(totals->values[i], waited.values[i] - meter->waited_before.values[i]);
    uint64_t peak = waited.values[USAGE_RESIDENT_BYTES];
    /* The peak includes the copy of ourselves that the command was before its exec. */
    struct rusage own = {0};
    getrusage(RUSAGE_SELF, &own);
    bool went_unseen =
        !meter->highest_resident || peak > MAX_OF(meter->highest_resident, (uint64_t)own.ru_maxrss * 1024);
    totals->values[USAGE_RESIDENT_BYTES] = went_unseen ? peak : meter->last.values[USAGE_RESIDENT_BYTES];
}

static void double_step(struct usage_meter *meter)
{
    struct usage *intervals = meter->series.intervals.items;
    meter->series.intervals.count /= 2;
    for (size_t i = 0; i < meter->series.intervals.count; i++) {
        intervals[i] = intervals[2 * i];
        usage_add(&intervals[i], &intervals[2 * i + 1]);
    }
    meter->step *= 2;
}

static void add_interval(struct usage_meter *meter, bool command_ended)
{
    struct usage totals = usage_proc_read(&meter->proc), *last = &meter->last;
    if (command_ended)
        add_ended_command(meter, &totals);
    usage_events_read(&meter->events, &totals);
    totals.duration = nanoseconds_now() - meter->series.start;
    if (totals.duration <= last->duration)
        return;
    struct usage interval = {.duration = totals.duration - last->duration, .measured = totals.measured};
    for (size_t i = 0; i < USAGE_COUNTER_COUNT; i++) {
        /* A total can dip, as when a child ends between two reads. */
        if (i != USAGE_RESIDENT_BYTES)
            totals.values[i] = MAX_OF(totals.values[i], last->values[i]);
        interval.values[i] = totals.values[i] - (i == USAGE_RESIDENT_BYTES ? 0 : last->values[i]);
    }
    *last = totals;
    meter->highest_resident = MAX_OF(meter->highest_resident, totals.values[USAGE_RESIDENT_BYTES]);
    VECTOR_PUSH(&meter->series.intervals, interval);
    if (meter->series.intervals.count == USAGE_MOST_INTERVALS)
        double_step(meter);
}

static void *measure(void *context)
{
    struct usage_meter *meter = context;
    for (;;) {
        uint64_t due = meter->series.start + (meter->last.duration / meter->step + 1) * meter->step;
        struct timespec deadline = {.tv_sec = (time_t)(due / SECOND_NS), .tv_nsec = (long)(due % SECOND_NS)};
        if (sem_clockwait(&meter->stop, CLOCK_MONOTONIC, &deadline) == 0)
            return NULL;
        if (errno == ETIMEDOUT)
            add_interval(meter, false);
    }
}

struct usage_meter *usage_meter_start(const struct target *target, pid_t command, const struct event_plan *sampling)
{
    struct usage_meter *meter = NEW(struct usage_meter);
    meter->target = target;
    meter->step = SECOND_NS;
    meter->waited_before = waited_children();
    /* A seccomp filter may answer perf_event_open by killing. */
    if (sampling->events.count)
        usage_events_init(&meter->events, target, command, sampling);
    meter->proc =
        (struct usage_proc){target, command, .counts_switches = !meter->events.of[USAGE_CONTEXT_SWITCHES].count};
    meter->last = usage_proc_read(&meter->proc);
    usage_events_read(&meter->events, &meter->last);
    meter->series.start = nanoseconds_now();
    sem_init(&meter->stop, 0, 0);
    /* Without the thread, the series is one long interval. */
    thread_start_without_signals(&meter->thread, measure, meter);
    return meter;
}

const struct usage_series *usage_meter_finish(struct usage_meter *meter, bool command_ended)
{
    sem_post(&meter->stop);
    thread_join(&meter->thread);
    add_interval(meter, command_ended && meter->target->kind == TARGET_COMMAND);
    return &meter->series;
}

void usage_meter_destroy(struct usage_meter *meter)
{
    if (!meter)
        return;
    sem_post(&meter->stop);
    thread_join(&meter->thread);
    sem_destroy(&meter->stop);
    usage_events_deinit(&meter->events);
    usage_proc_deinit(&meter->proc);
    usage_series_deinit(&meter->series);
    free(meter);
}
