#include "collect/lookahead/tracer/lane.h"

#include "base/thread.h"

#include <asm/perf_regs.h>

enum {
    /* A thread that is still on its CPU this long after a tick has run on. Waking visits each event of the ring. */
    MOST_PREEMPTION_DELAY = 100000,
    DELAY_FOR_EACH_EVENT = 200,
    /* What the events add each time a thread comes to a CPU or leaves it, as measured in a virtual machine. */
    SWITCH_COST = 750,
};

void lane_init(struct lane *lane, struct crew *crew, struct samplers *samplers, size_t index)
{
    *lane = (struct lane){.crew = crew,
                          .cpu = samplers->cpus.items[index].number,
                          .samplers = &samplers->cpus.items[index],
                          .attr = &samplers->events.items[0].attr};
    thread_lock_init(&lane->lock);
}

static void note_running(struct lane *lane, pid_t tid, uint64_t time)
{
    if (lane->running && time > lane->switch_time)
        lane->unpaid.running += time - lane->switch_time;
    lane->running = tid;
    lane->switch_time = time;
}

static void read_switch(struct lane *lane, const struct perf_event_header *record)
{
    struct record_trailer trailer = record_trailer(lane->attr, record);
    pid_t tid = trailer.tid;
    uint64_t time = trailer.time;
    bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT,
         is_preempted = leaves && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    /* A thread's last switch is not reported, so one that is followed by another's arrival has ended long before. */
    if (!leaves)
        lane->running = 0;
    note_running(lane, leaves ? 0 : tid, time);
    lane->last_preempted = is_preempted ? tid : 0;
    lane->unpaid.fixed += SWITCH_COST;
    if (!leaves)
        lane->arrivals[(uint32_t)tid % ARRIVAL_SLOTS] = time;
    if (tid == lane->watched)
        lane->watched = 0;

    struct tick *tick = lane->ticks.count ? VECTOR_LAST(&lane->ticks) : NULL;
    if (!tick || tick->finding.origin.tid != tid)
        return;
    uint64_t most_delay = MOST_PREEMPTION_DELAY + DELAY_FOR_EACH_EVENT * lane->samplers->descriptors.count;
    bool left_at_once = tick->state == TICK_FRESH && is_preempted && time - tick->finding.origin.time < most_delay;
    tick->state = left_at_once ? TICK_PREEMPTED : TICK_PAST;
}

static void read_frames(struct cursor *body, u64_vector *frames)
{
    for (uint64_t depth = cursor_u64(body), seen = 0; depth-- && !body->failed;) {
        uint64_t address = cursor_u64(body);
        /* The first is the sample's own address. */
        if (address < PERF_CONTEXT_MAX && seen++ && frames->count < MOST_FRAMES)
            VECTOR_PUSH(frames, address);
    }
}

static void read_registers(struct tick *tick, const struct user_state *user)
{
    struct unwind_state state;
    tick->is_64_bit = user_state_prepare(user, &state);
    if (!tick->is_64_bit)
        return;
    if (user->stack)
        tick->finding.start.stack = stack_copy_create(&state);
    tick->registers = state;
    tick->registers.stack = NULL;
    /* No register before this one is left out. */
    memcpy(&tick->flags, user->registers + PERF_REG_X86_FLAGS * sizeof tick->flags, sizeof tick->flags);
}

/* Each part of a thread's life is sampled either by fuses or by its own clock. Returns whether by this tick. */
static bool count_own_tick(struct crew *crew, pid_t tid)
{
    if (!crew->has_young_threads)
        return true;
    unsigned number = roster_count_tick(&crew->roster, tid);
    /* On average, half a period of its life comes after its last tick. */
    return number == YOUNG_TICKS ? budget_random(&crew->budget) < 0.5 : number > YOUNG_TICKS;
}

/* Returns how many ticks the record stands for. */
static uint32_t read_tick(struct lane *lane, struct cursor body)
{
    struct tick tick = {.finding.origin = {.cpu = lane->cpu, .period = lane->attr->sample_period}};
    struct sample_origin *origin = &tick.finding.origin;
    cursor_u64(&body); /* the event's id */
    uint64_t address = cursor_u64(&body);
    origin->pid = (pid_t)cursor_u32(&body);
    origin->tid = (pid_t)cursor_u32(&body);
    origin->time = cursor_u64(&body);
    if (lane->attr->sample_type & PERF_SAMPLE_CPU)
        cursor_u64(&body);
    uint64_t period = cursor_u64(&body);
    bool is_from_fuse = period == FUSE_PERIOD || period == RARE_FUSE_PERIOD;
    /* A fuse that first fired in the kernel tries again, and would then crowd the code just after system calls. */
    bool is_late = is_from_fuse && cursor_u64(&body) >= 2 * (uint64_t)FUSE_PERIOD;
    /* A thread in another PID namespace has no ID here. */
    if (is_late || origin->tid <= 0)
        return 0;
    tick.counts = is_from_fuse || count_own_tick(lane->crew, origin->tid);
    VECTOR_PUSH(&tick.finding.start.frames, address);
    if (lane->attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        read_frames(&body, &tick.finding.start.frames);
    struct user_state user = user_state_read(&body, lane->attr);
    read_registers(&tick, &user);

    /* A thread that ran when its events were switched on has had no switch yet. */
    lane->unpaid.running += lane->running ? 0 : origin->period;
    note_running(lane, origin->tid, origin->time);
    if (lane->ticks.count)
        VECTOR_LAST(&lane->ticks)->state = TICK_PAST;
    VECTOR_PUSH(&lane->ticks, tick);
    return period == RARE_FUSE_PERIOD ? lane->attr->wakeup_events : 1;
}

static void read_ticks(struct lane *lane, struct cursor body)
{
    for (uint32_t count = read_tick(lane, body); count > 1; count--)
        read_tick(lane, body);
}

static struct error *read_record(void *context, const struct perf_event_header *record)
{
    struct lane *lane = context;
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        read_switch(lane, record);
    else if (record->type == PERF_RECORD_SAMPLE)
        read_ticks(lane, cursor_over(record + 1, record->size - sizeof *record));
    else
        buffer_append(&lane->side_records, record, record->size);
    if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_LOST)
        note_running(lane, 0, record_trailer(lane->attr, record).time);
    return NULL;
}

struct error *lane_read(struct lane *lane)
{
    return ring_drain(&lane->samplers->ring, &(struct record_sink){.context = lane, .record = read_record});
}

bool lane_may_have_run(struct lane *lane, pid_t tid, uint64_t since)
{
    HOLD_LOCK(&lane->lock);
    error_destroy(lane_read(lane));
    return lane->arrivals[(uint32_t)tid % ARRIVAL_SLOTS] >= since;
}

void lane_deinit(struct lane *lane)
{
    VECTOR_EACH(tick, &lane->ticks)
        finding_deinit(&tick->finding);
    VECTOR_DEINIT(&lane->ticks);
    buffer_deinit(&lane->side_records);
    pthread_mutex_destroy(&lane->lock);
}
