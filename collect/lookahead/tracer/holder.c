#include "collect/lookahead/tracer/holder.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/lookahead/tracer/hold.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    /* A pause also costs the target the caches that the trace has used. */
    PAUSE_COST_PERCENT = 125,
    /* The tick's interrupt before its time is taken, and the way back to the target, take about as long as the way from
     * there to the holder. Where that is longer than this, the holder has waited, and the target has not. */
    MOST_WAKING_TIME = 50000,
};

/* Each part of a thread's life is sampled either by fuses or by its own clock. */
static bool tick_counts(struct crew *crew, const struct tick *tick)
{
    if (!crew->has_young_threads || tick->is_from_fuse)
        return true;
    unsigned number = roster_count_tick(&crew->roster, tick->finding.origin.tid);
    /* On average, half a period of its life comes after its last tick. */
    return number == YOUNG_TICKS ? budget_random(&crew->budget) < 0.5 : number > YOUNG_TICKS;
}

static enum untraced_cause why_not_held(struct holder *holder, const struct tick *tick)
{
    struct crew *crew = holder->crew;
    if (!tick->is_64_bit)
        return UNTRACED_FOREIGN;
    if (crew->options.admits && !roster_find(&crew->roster, tick->finding.origin.pid).is_admitted)
        return UNTRACED_MISSED;
    return tick->state == TICK_PREEMPTED ? UNTRACED_NONE : UNTRACED_MISSED;
}

/* False if the tick is to be dropped. Otherwise it says whether a trace is due, and what it stands for. */
static bool judge_tick(struct holder *holder, struct tick *tick)
{
    if (!tick_counts(holder->crew, tick)) {
        finding_deinit(&tick->finding);
        return false;
    }
    holder->lane.unpaid.ticks++;
    double ticks_per_trace = budget_ticks_per_trace(&holder->crew->budget);
    holder->credit += 1 / ticks_per_trace;
    if (holder->credit >= 1) {
        holder->credit -= 1;
        tick->finding.stands_for = (uint64_t)(ticks_per_trace * (double)tick->finding.origin.period);
        tick->finding.cause = why_not_held(holder, tick);
    }
    return true;
}

/* With the lock. Turns all ticks but the last `spared` into findings without a trace. */
static void pass_ticks(struct holder *holder, size_t spared)
{
    struct lane *lane = &holder->lane;
    size_t count = lane->ticks.count - spared;
    for (struct tick *tick = lane->ticks.items; count--; tick++) {
        tick->state = TICK_PAST;
        if (judge_tick(holder, tick))
            VECTOR_PUSH(&holder->findings, tick->finding);
    }
    if (spared)
        lane->ticks.items[0] = *VECTOR_LAST(&lane->ticks);
    lane->ticks.count = spared;
}

static void pay(struct holder *holder)
{
    budget_charge(&holder->crew->budget, holder->lane.unpaid);
    holder->lane.unpaid = (struct expenses){0};
}

/* False if there is none, or none to keep. `*time` is that of the newest tick in any case. */
static bool take_newest_tick(struct holder *holder, struct tick *tick, uint64_t *time)
{
    struct lane *lane = &holder->lane;
    HOLD_LOCK(&lane->lock);
    /* A damaged ring fails again in holder_collect(), which reports it. */
    error_destroy(lane_read(lane));
    if (!lane->ticks.count)
        return false;
    pass_ticks(holder, 1);
    *tick = lane->ticks.items[--lane->ticks.count];
    *time = tick->finding.origin.time;
    lane->watched = tick->finding.origin.tid;
    return judge_tick(holder, tick);
}

static bool pin(const struct holder *holder)
{
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(holder->lane.cpu, &own);
    return sched_setaffinity(0, sizeof own, &own) == 0;
}

static void answer_tick(struct holder *holder)
{
    uint64_t woken = nanoseconds_now(), tick_time = woken, tracing = 0;
    struct tick tick;
    bool has_tick = take_newest_tick(holder, &tick, &tick_time);
    bool is_due = has_tick && tick.finding.stands_for;
    uint64_t waking = MIN_OF(woken - MIN_OF(tick_time, woken), MOST_WAKING_TIME);
    /* A change of its cpuset moves a thread, and may also let it come back. */
    if (is_due && sched_getcpu() != (int)holder->lane.cpu) {
        tick.finding.cause = pin(holder) ? UNTRACED_MISSED : UNTRACED_CPUSET;
    } else if (is_due && !tick.finding.cause) {
        uint64_t start = nanoseconds_now();
        hold_and_trace(holder->crew, &holder->lane, holder->is_real_time ? UINT64_MAX : woken + CREW_TIME_SLICE, &tick);
        tracing = nanoseconds_now() - start;
    }
    HOLD_LOCK(&holder->lane.lock);
    uint64_t spent = nanoseconds_now() - woken;
    if (has_tick) {
        tick.finding.pause = tracing ? waking + spent : 0;
        VECTOR_PUSH(&holder->findings, tick.finding);
    }
    struct expenses *unpaid = &holder->lane.unpaid;
    unpaid->attempts += is_due;
    unpaid->tracing += tracing * PAUSE_COST_PERCENT / 100;
    unpaid->fixed += 2 * waking + MIN_OF(spent - tracing, MOST_WAKING_TIME);
    pay(holder);
    __atomic_fetch_add(&holder->crew->charged_own_time, waking + spent, __ATOMIC_RELAXED);
}

static void *run_holder(void *context)
{
    struct holder *holder = context;
    prctl(PR_SET_NAME, "hotfeed-holder");
    pin(holder);
    holder->is_real_time = crew_ask_for_priority();
    for (;;) {
        struct pollfd watches[] = {samplers_watch(holder->lane.samplers), {holder->crew->dismissal, POLLIN, 0}};
        __atomic_store_n(&holder->target_has_ended, watches[0].fd < 0, __ATOMIC_RELAXED);
        poll(watches, COUNT_OF(watches), -1);
        if (watches[1].revents)
            return NULL;
        samplers_note_watch(holder->lane.samplers, watches[0]);
        answer_tick(holder);
    }
}

struct error *holder_init(struct holder *holder, struct crew *crew, struct samplers *samplers, size_t index)
{
    *holder = (struct holder){.crew = crew, .credit = budget_random(&crew->budget)};
    lane_init(&holder->lane, samplers, index);
    TRY(crew_start_thread(&holder->thread, run_holder, holder));
    holder->runs = true;
    return NULL;
}

struct error *holder_collect(struct holder *holder, struct harvest *harvest)
{
    struct lane *lane = &holder->lane;
    HOLD_LOCK(&lane->lock);
    TRY(lane_read(lane));
    pass_ticks(holder, holder->runs && lane->ticks.count && VECTOR_LAST(&lane->ticks)->state != TICK_PAST);
    pay(holder);
    VECTOR_EACH(finding, &holder->findings)
        VECTOR_PUSH(&harvest->findings, *finding);
    buffer_append(&harvest->side_records, lane->side_records.items, lane->side_records.count);
    holder->findings.count = lane->side_records.count = 0;
    return NULL;
}

void holder_join(struct holder *holder)
{
    if (holder->runs)
        pthread_join(holder->thread, NULL);
    holder->runs = false;
}

void holder_deinit(struct holder *holder)
{
    finding_vector_deinit(&holder->findings);
    lane_deinit(&holder->lane);
}
