#include "collect/lookahead/tracer/holder.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/lookahead/tracer/hold.h"
#include "collect/lookahead/tracer/thread_status.h"
#include "collect/lookahead/tracer/tuning.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    /* A pause also costs the target the caches that the trace has used. */
    PAUSE_COST_PERCENT = 125,
    /* The tick's interrupt before its time is taken, and the way back to the target, take about as long as the way from
     * there to the holder. Where that is longer than this, the holder has waited, and the target has not. */
    MOST_WAKING_TIME = 50000,
    /* A trace is put off until it would stand for both of these. */
    MOST_OWED_TRACES = 8,
    MOST_OWED_TIME = 60000000,
};

static enum untraced_cause why_not_held(struct holder *holder, const struct tick *tick)
{
    struct crew *crew = holder->crew;
    if (!tick->is_64_bit)
        return UNTRACED_FOREIGN;
    if (holder->is_barred)
        return UNTRACED_CPUSET;
    if (crew->options.admits && !roster_find(&crew->roster, tick->finding.origin.pid).is_admitted)
        return UNTRACED_NEW;
    return tick->state == TICK_PREEMPTED ? UNTRACED_NONE : UNTRACED_MISSED;
}

/*
 * Whether a hold succeeds is up to the scheduler, and has little to do with what the target is running. So a later tick
 * can stand in for one that was missed, though not for a thread that always comes first.
 */
static void put_off_if_missed(struct holder *holder, struct finding *finding)
{
    if (finding->cause != UNTRACED_MISSED)
        return;
    double owed = holder->owed + share_of(finding->stands_for, finding->origin.period);
    if ((owed >= (double)MOST_OWED_TRACES * budget_ticks_per_trace(&holder->crew->budget) &&
         owed >= share_of(MOST_OWED_TIME, finding->origin.period)) ||
        thread_outranks_caller(finding->origin.tid))
        return;
    holder->owed = owed;
    holder->is_behind = true;
    finding->stands_for = 0;
    finding->cause = UNTRACED_NONE;
}

static void keep_finding(struct holder *holder, struct finding *finding)
{
    put_off_if_missed(holder, finding);
    VECTOR_PUSH(&holder->findings, *finding);
}

/* How many ticks lie between two that wake the holder. */
static uint32_t silent_ticks(const struct holder *holder)
{
    return holder->lane.attr->wakeup_events - 1;
}

/*
 * False if the tick is to be dropped. Otherwise it says whether a trace is due, and what it stands for. One that did
 * not wake the holder leaves its trace to the next that does.
 */
static bool judge_tick(struct holder *holder, struct tick *tick, bool has_woken)
{
    struct finding *finding = &tick->finding;
    if (!tick->counts) {
        finding_deinit(finding);
        return false;
    }
    holder->lane.unpaid.ticks++;
    double ticks_per_trace = budget_ticks_per_trace(&holder->crew->budget);
    if (!has_woken && silent_ticks(holder))
        holder->lane.unpaid.fixed += SILENT_TICK_COST;
    if (++holder->owed < ticks_per_trace + (has_woken ? 0 : silent_ticks(holder)))
        return true;
    finding->cause = why_not_held(holder, tick);
    double paid = holder->owed < 2 * ticks_per_trace ? ticks_per_trace : budget_step_below(holder->owed);
    holder->owed -= paid;
    holder->is_behind = false;
    finding->stands_for = (uint64_t)(paid * (double)finding->origin.period);
    return true;
}

/* With the lock. Turns all ticks but the last `spared` into findings without a trace. */
static void pass_ticks(struct holder *holder, size_t spared)
{
    struct lane *lane = &holder->lane;
    size_t count = lane->ticks.count - spared;
    for (struct tick *tick = lane->ticks.items; count--; tick++) {
        tick->state = TICK_PAST;
        if (judge_tick(holder, tick, false))
            keep_finding(holder, &tick->finding);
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

static bool pin(const struct holder *holder)
{
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(holder->lane.cpu, &own);
    return sched_setaffinity(0, sizeof own, &own) == 0;
}

/* False if there is none, or none to keep. `*time` is that of the newest tick in any case. */
static bool take_newest_tick(struct holder *holder, struct tick *tick, uint64_t *time)
{
    struct lane *lane = &holder->lane;
    /* A change of its cpuset moves a thread, and may also let it come back. */
    bool has_moved = sched_getcpu() != (int)lane->cpu, is_barred = has_moved && !pin(holder);
    HOLD_LOCK(&lane->lock);
    holder->is_barred = is_barred;
    /* A damaged ring fails again in holder_collect(), which reports it. */
    error_destroy(lane_read(lane));
    if (!lane->ticks.count)
        return false;
    pass_ticks(holder, 1);
    *tick = lane->ticks.items[--lane->ticks.count];
    tick->state = has_moved ? TICK_PAST : tick->state;
    *time = tick->finding.origin.time;
    lane->watched = tick->finding.origin.tid;
    return judge_tick(holder, tick, true);
}

/* Returns when the thread was let go. */
static uint64_t hold_if_due(struct holder *holder, struct tick *tick, uint64_t woken)
{
    if (!tick->finding.stands_for || tick->finding.cause)
        return 0;
    return hold_and_trace(holder->crew, &holder->lane, holder->is_real_time ? UINT64_MAX : woken + HOLD_TIME_SLICE,
                          tick);
}

static void answer_tick(struct holder *holder)
{
    uint64_t woken = nanoseconds_now(), tick_time = woken;
    struct tick tick;
    bool has_tick = take_newest_tick(holder, &tick, &tick_time);
    uint64_t waking = MIN_OF(woken - MIN_OF(tick_time, woken), MOST_WAKING_TIME), start = nanoseconds_now();
    uint64_t release = has_tick ? hold_if_due(holder, &tick, woken) : 0, tracing = release ? release - start : 0;
    uint64_t reading = MIN_OF(start - woken, MOST_WAKING_TIME);

    HOLD_LOCK(&holder->lane.lock);
    if (has_tick) {
        tick.finding.pause = tracing ? waking + reading + tracing : 0;
        keep_finding(holder, &tick.finding);
    }
    struct expenses *unpaid = &holder->lane.unpaid;
    unpaid->attempts += tracing > 0;
    unpaid->tracing += tracing * PAUSE_COST_PERCENT / 100;
    unpaid->fixed += 2 * waking + reading;
    pay(holder);
    __atomic_fetch_add(&holder->crew->charged_own_time, waking + reading + tracing, __ATOMIC_RELAXED);
}

static void *run_holder(void *context)
{
    struct holder *holder = context;
    prctl(PR_SET_NAME, "hotfeed-holder");
    pin(holder);
    holder->is_real_time = crew_ask_for_priority(HOLD_TIME_SLICE);
    for (;;) {
        struct pollfd watches[] = {samplers_watch(holder->lane.samplers), {holder->crew->dismissal, POLLIN, 0}};
        __atomic_store_n(&holder->target_has_ended, watches[0].fd < 0, __ATOMIC_RELAXED);
        poll(watches, COUNT_OF(watches), -1);
        if (watches[1].revents)
            return NULL;
        samplers_note_watch(holder->lane.samplers, watches[0]);
        if (!crew_is_stalled(holder->crew))
            answer_tick(holder);
    }
}

void holder_init(struct holder *holder, struct crew *crew, struct samplers *samplers, size_t index)
{
    *holder =
        (struct holder){.crew = crew, .owed = budget_random(&crew->budget) * budget_ticks_per_trace(&crew->budget)};
    lane_init(&holder->lane, crew, samplers, index);
    /* A trace waits this long on average, and the last may never be taken. */
    holder->owed += silent_ticks(holder) / 2.0;
    VECTOR_PUSH(&crew->lanes, &holder->lane);
}

struct error *holder_start(struct holder *holder)
{
    return crew_start_thread(&holder->thread, run_holder, holder);
}

/* Where no later tick has come, those that were missed stand for their own time after all. */
static void give_up_waiting(struct holder *holder)
{
    finding_vector *findings = &holder->findings;
    uint64_t patience = 2 * holder->crew->tick_period * (silent_ticks(holder) + 1);
    if (!holder->is_behind || !findings->count ||
        (holder->thread.runs && nanoseconds_now() < VECTOR_LAST(findings)->origin.time + patience))
        return;
    for (size_t i = findings->count; i > 0 && holder->owed >= 1; i--, holder->owed--) {
        struct finding *missed = &findings->items[i - 1];
        if (missed->stands_for)
            break;
        missed->stands_for = missed->origin.period;
        missed->cause = UNTRACED_MISSED;
    }
    holder->is_behind = false;
}

struct error *holder_collect(struct holder *holder, struct harvest *harvest)
{
    struct lane *lane = &holder->lane;
    HOLD_LOCK(&lane->lock);
    TRY(lane_read(lane));
    pass_ticks(holder, holder->thread.runs && lane->ticks.count && VECTOR_LAST(&lane->ticks)->state != TICK_PAST);
    give_up_waiting(holder);
    pay(holder);
    VECTOR_EACH(finding, &holder->findings)
        VECTOR_PUSH(&harvest->findings, *finding);
    buffer_append(&harvest->side_records, lane->side_records.items, lane->side_records.count);
    holder->findings.count = lane->side_records.count = 0;
    return NULL;
}

void holder_deinit(struct holder *holder)
{
    finding_vector_deinit(&holder->findings);
    lane_deinit(&holder->lane);
}
