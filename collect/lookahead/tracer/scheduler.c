#include "collect/lookahead/tracer/scheduler.h"

#include "base/clock.h"
#include "collect/lookahead/explore.h"
#include "collect/lookahead/tracer/clock_event.h"
#include "collect/lookahead/tracer/summary.h"
#include "collect/lookahead/tracer/tuning.h"

#include <math.h>

enum {
    BUSY_RETRY = 200000,
    COLD_TRACES = 16,
    INTERRUPT_COST_WITHOUT_TICKS = 5000,
};

void scheduler_init(struct scheduler *scheduler, const struct tracer_setup *setup)
{
    scheduler->setup = *setup;
    scheduler->newborn_stretch = 1;
    scheduler->has_perf_events = setup->samplers->events.count > 0;
    scheduler->tick_period = tuning_tick_period(&setup->options);
    scheduler->interrupt_cost = scheduler->has_perf_events ? clock_event_measure_cost() : INTERRUPT_COST_WITHOUT_TICKS;
    setup->summary->budget = tuning_budget(&setup->options);
    budget_init(&scheduler->budget, setup->summary->budget, nanoseconds_now());
    outbox_init(&scheduler->outbox, setup->samplers->events.items, scheduler->tick_period, setup->call_chains);
}

static bool admits(const struct scheduler *scheduler, pid_t pid)
{
    const struct tracer_options *options = &scheduler->setup.options;
    return !options->admits || options->admits(options->context, pid);
}

static struct watched_thread *find_thread(struct scheduler *scheduler, pid_t tid)
{
    return MAP_FIND(&scheduler->threads, (uint64_t)tid, 0);
}

static struct watched_thread *watch_thread(struct scheduler *scheduler, pid_t pid, pid_t tid)
{
    struct watched_thread *thread = find_thread(scheduler, tid);
    if (!thread) {
        thread = MAP_PUT(&scheduler->threads, (uint64_t)tid, 0);
        thread->progress = progress_start(&scheduler->budget);
        thread->stretch = scheduler->newborn_stretch;
        thread->last_tick = (struct sample_origin){.pid = pid, .tid = tid};
    }
    return thread;
}

/* On average, half a period of a thread's life comes after its last tick. */
static void note_running(struct scheduler *scheduler, struct watched_thread *thread)
{
    if (!thread->has_run && scheduler->setup.target->kind != TARGET_CGROUP)
        scheduler->setup.summary->cpu_time += scheduler->tick_period / 2;
    thread->has_run = true;
}

static void add_timer_sample(struct scheduler *scheduler, const struct watched_thread *thread, uint64_t period,
                             enum untraced_cause cause)
{
    struct sample_origin origin = thread->last_tick;
    origin.period = period;
    if (thread->last_place)
        outbox_add_tick(&scheduler->outbox, origin, &thread->last_place->place);
    if (thread->has_run)
        scheduler->setup.summary->sampled_time[cause] += period;
}

/* Timer samples come at the rate of traces, so that both can be counted alike. Without any trace, all are kept. */
static bool keeps_every_tick(const struct scheduler *scheduler, const struct watched_thread *thread)
{
    return thread->cause && !scheduler->setup.summary->traces;
}

static void make_appointment(struct scheduler *scheduler, struct watched_thread *thread, uint64_t time, bool is_guess)
{
    thread->is_queued = true;
    VECTOR_PUSH(&scheduler->appointments, (struct appointment){time, (pid_t)thread->tid, is_guess});
}

static void advance(struct scheduler *scheduler, struct watched_thread *thread, struct sample_origin tick,
                    bool is_guess)
{
    uint64_t delay;
    bool was_owed = thread->owed;
    thread->owed += progress_advance(&thread->progress, &scheduler->budget, tick.period, &delay);
    for (; thread->owed > MOST_OWED_TRACES; thread->owed--)
        if (!keeps_every_tick(scheduler, thread))
            add_timer_sample(scheduler, thread, budget_interval(&scheduler->budget),
                             thread->cause ? thread->cause : UNTRACED_MISSED);
    if (!thread->owed || thread->is_queued)
        return;
    /* After a miss, the best chance is now, while the thread is known to run. */
    make_appointment(scheduler, thread, tick.time + (was_owed ? 0 : (uint64_t)((double)delay * thread->stretch)),
                     is_guess);
}

/*
 * A stop is due after some CPU time, but the recorder waits by the wall clock. On a busy machine, stops would bunch
 * up after the ticks, and so at fixed points in a short process.
 */
static void follow_pace(struct scheduler *scheduler, struct watched_thread *thread, struct sample_origin tick)
{
    if (!thread->last_tick.time || tick.time <= thread->last_tick.time)
        return;
    double stretch = fmin(share_of(tick.time - thread->last_tick.time, tick.period), MOST_STRETCH);
    thread->stretch += (stretch - thread->stretch) / 2;
    if (!thread->has_run)
        scheduler->newborn_stretch += (stretch - scheduler->newborn_stretch) / 8;
    if (!thread->is_queued)
        return;
    /* Its stop was due before this tick. */
    VECTOR_EACH(appointment, &scheduler->appointments)
        if (appointment->tid == tick.tid)
            *appointment = (struct appointment){.tid = tick.tid};
}

void scheduler_note_tick(struct scheduler *scheduler, struct sample_origin origin, const struct call_chain *place)
{
    if (!admits(scheduler, origin.pid))
        return;
    struct watched_thread *thread = watch_thread(scheduler, origin.pid, origin.tid);
    follow_pace(scheduler, thread, origin);
    note_running(scheduler, thread);
    scheduler->setup.summary->cpu_time += origin.period;
    thread->last_tick = origin;
    if (place) {
        kept_place_destroy(thread->last_place);
        thread->last_place = kept_place_create(place);
        /* The first traces would otherwise spend their pauses on decoding. */
        if (scheduler->setup.summary->traces < COLD_TRACES && !thread->cause && !scheduler->stops[0].is_active)
            explore_from(stop_emulator(&scheduler->stops[0], true), origin.pid, place->frames[0]);
        /* The timer's own interrupt, beside the one that woke the recorder. */
        scheduler_note_interrupt(scheduler);
    }
    if (keeps_every_tick(scheduler, thread))
        add_timer_sample(scheduler, thread, origin.period, thread->cause);
    advance(scheduler, thread, origin, false);
}

void scheduler_note_birth(struct scheduler *scheduler, pid_t pid, pid_t tid, uint64_t time)
{
    /* A cgroup's clocks belong to the CPUs, and do not start again with each thread. */
    if (find_thread(scheduler, tid) || scheduler->setup.target->kind == TARGET_CGROUP)
        return;
    struct sample_origin birth = {.pid = pid, .tid = tid, .time = time, .period = scheduler->tick_period};
    struct watched_thread *thread = watch_thread(scheduler, pid, tid);
    thread->last_tick = birth;
    advance(scheduler, thread, birth, true);
}

void scheduler_note_exec(struct scheduler *scheduler, pid_t pid, uint64_t time)
{
    scheduler->setup.summary->ticks_before_exec += outbox_exec_process(&scheduler->outbox, pid, time);
    scheduler_note_birth(scheduler, pid, pid, time);
    struct watched_thread *thread = watch_thread(scheduler, pid, pid);
    kept_place_destroy(thread->last_place);
    thread->last_place = NULL;
    thread->cause = UNTRACED_NONE;
}

static void forget_thread(struct scheduler *scheduler, pid_t tid)
{
    struct watched_thread *thread = find_thread(scheduler, tid);
    if (!thread)
        return;
    kept_place_destroy(thread->last_place);
    MAP_REMOVE(&scheduler->threads, (uint64_t)tid, 0);
}

void scheduler_note_exit(struct scheduler *scheduler, pid_t pid, pid_t tid, uint64_t time)
{
    forget_thread(scheduler, tid);
    if (pid == tid)
        outbox_end_process(&scheduler->outbox, pid, time);
}

void scheduler_note_interrupt(struct scheduler *scheduler)
{
    struct tracer_summary *summary = scheduler->setup.summary;
    summary->interrupt_time += scheduler->interrupt_cost;
    scheduler->tick_costs += scheduler->interrupt_cost;
    /* The records of a program's start come before its first tick, and must not pass for a lasting rate. */
    uint64_t settling_time = 50 * scheduler->tick_period;
    scheduler->budget.tick_share = share_of(scheduler->tick_costs, summary->cpu_time + settling_time);
}

static void charge_stop(struct scheduler *scheduler, const struct stop_result *result)
{
    struct tracer_summary *summary = scheduler->setup.summary;
    uint64_t interrupts = (result->was_seized ? INTERRUPTS_TO_ARM : 0u) + (result->pause ? INTERRUPTS_TO_RESUME : 0u);
    summary->attempts += result->was_seized;
    summary->restarted_calls += result->restarted_call;
    summary->paused_time += result->pause;
    summary->longest_pause = MAX_OF(summary->longest_pause, result->pause);
    summary->interrupt_time += interrupts * scheduler->interrupt_cost;
    budget_charge(&scheduler->budget, result->pause, interrupts * scheduler->interrupt_cost,
                  result->outcome == STOP_TRACED);
}

static void settle_debt(struct scheduler *scheduler, struct watched_thread *thread, const struct stop *stop)
{
    const struct stop_result *result = &stop->result;
    thread->is_queued = false;
    bool is_traced = result->outcome == STOP_TRACED, is_missed = result->outcome == STOP_MISSED;
    if (is_missed && (result->was_running || !stop->request.only_if_running) && ++thread->misses < MOST_MISSES) {
        /* One that only waited for a CPU is still where it was due. One that sleeps is tried at its next tick. */
        if (result->was_running)
            make_appointment(scheduler, thread, 0, stop->request.only_if_running);
        return;
    }
    if (is_traced)
        note_running(scheduler, thread);
    else if (!stop->request.only_if_running && !keeps_every_tick(scheduler, thread))
        add_timer_sample(scheduler, thread, budget_interval(&scheduler->budget),
                         is_missed ? UNTRACED_MISSED : result->cause);
    thread->cause = result->cause;
    thread->owed -= thread->owed > 0;
    thread->misses = 0;
    /* Where stops are cheap, several fall between two ticks. */
    if (is_traced && thread->owed) {
        double wait = (double)budget_interval(&scheduler->budget) * (0.5 + budget_random(&scheduler->budget) / 2);
        make_appointment(scheduler, thread, result->time + (uint64_t)(wait * thread->stretch), false);
    }
}

static void take_result(struct scheduler *scheduler, const struct stop *stop)
{
    const struct stop_result *result = &stop->result;
    struct watched_thread *thread = find_thread(scheduler, stop->request.tid);
    if (result->held_at_work && scheduler->setup.paused)
        scheduler->setup.paused(scheduler->setup.context, stop->request.tid, result->time);
    if (result->outcome == STOP_TRACED) {
        struct sample_origin origin = {stop->request.pid, stop->request.tid, thread ? thread->last_tick.cpu : 0,
                                       result->time, budget_interval(&scheduler->budget)};
        outbox_add_trace(&scheduler->outbox, origin, &result->trace, stop->emulator, stop->capture);
        summary_count_trace(scheduler->setup.summary, result->trace.reason, stop->emulator);
        scheduler->setup.summary->sampled_time[UNTRACED_NONE] += origin.period;
        if (stop->request.is_favoured)
            explore_trace(stop->emulator, stop->request.tid);
    }
    if (result->outcome == STOP_GONE)
        forget_thread(scheduler, stop->request.tid);
    else if (thread)
        settle_debt(scheduler, thread, stop);
    charge_stop(scheduler, result);
}

void scheduler_collect(struct scheduler *scheduler, bool wait)
{
    for (size_t i = 0; i < MOST_STOPS_AT_ONCE; i++)
        if (stop_collect(&scheduler->stops[i], wait))
            take_result(scheduler, &scheduler->stops[i]);
}

static struct stop_request make_request(struct scheduler *scheduler, const struct watched_thread *thread, bool is_guess)
{
    const struct tracer_options *options = &scheduler->setup.options;
    double jitter = (2 * budget_random(&scheduler->budget) - 1) * (double)TRACE_JITTER_PERCENT / 100;
    /* A thread that was missed may run in short bursts. */
    uint64_t fuse_range = (uint64_t)(MOST_FUSE - LEAST_FUSE) >> thread->misses;
    return (struct stop_request){
        .pid = thread->last_tick.pid,
        .tid = thread->last_tick.tid,
        .fuse = LEAST_FUSE + (uint64_t)(budget_random(&scheduler->budget) * (double)fuse_range),
        .patience = (uint64_t)FIRST_PATIENCE << thread->misses,
        .max_pause = tuning_max_pause(options),
        .cycles = (uint64_t)((double)tuning_cycles(options) * (1 + jitter)),
        .call_chains = scheduler->setup.call_chains,
        .only_if_running = is_guess,
        .has_perf_events = scheduler->has_perf_events,
        .may_interrupt = options->force_stops,
    };
}

/* The first that is idle is taken, because its emulator has seen the most code. */
static bool keep_appointment(struct scheduler *scheduler, const struct appointment *appointment)
{
    const struct watched_thread *thread = find_thread(scheduler, appointment->tid);
    if (!thread || !admits(scheduler, thread->last_tick.pid)) {
        forget_thread(scheduler, appointment->tid);
        return true;
    }
    struct stop_request request = make_request(scheduler, thread, appointment->is_guess);
    size_t limit = scheduler->setup.options.most_stops;
    for (size_t i = 0; i < MOST_STOPS_AT_ONCE && (!limit || i < limit); i++) {
        request.is_favoured = i == 0;
        if (!scheduler->stops[i].is_active)
            return stop_start(&scheduler->stops[i], &request);
    }
    return false;
}

uint64_t scheduler_start_stops(struct scheduler *scheduler)
{
    uint64_t now = nanoseconds_now(), next = UINT64_MAX;
    size_t kept = 0;
    VECTOR_EACH(appointment, &scheduler->appointments) {
        if (appointment->time <= now && keep_appointment(scheduler, appointment))
            continue;
        next = MIN_OF(next, appointment->time > now ? appointment->time : now + BUSY_RETRY);
        scheduler->appointments.items[kept++] = *appointment;
    }
    scheduler->appointments.count = kept;
    for (size_t i = 0; i < MOST_STOPS_AT_ONCE; i++)
        if (scheduler->stops[i].is_active)
            next = MIN_OF(next, now + FIRST_PATIENCE + BUSY_RETRY);
    return next;
}

void scheduler_deinit(struct scheduler *scheduler)
{
    for (size_t i = 0; i < MOST_STOPS_AT_ONCE; i++)
        stop_deinit(&scheduler->stops[i]);
    VECTOR_EACH(thread, &scheduler->threads)
        kept_place_destroy(thread->last_place);
    MAP_DEINIT(&scheduler->threads);
    VECTOR_DEINIT(&scheduler->appointments);
    outbox_deinit(&scheduler->outbox);
}
