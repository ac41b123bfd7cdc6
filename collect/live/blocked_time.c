#include "collect/live/blocked_time.h"

#include "base/cursor.h"

enum {
    LONGEST_SLICE = 1000000000,
    MISC_PREEMPTED = 1 << 14, /* Linux 4.17 */
};

enum change_kind {
    CHANGE_SAMPLED, /* just before it leaves the CPU */
    CHANGE_BLOCKED,
    CHANGE_RUNNABLE,
    CHANGE_PAUSED,
};

struct thread_change {
    uint64_t time, arrival;
    uint32_t tid;
    enum change_kind kind;
    struct perf_event_header *sample; /* owned */
};

struct sample_start {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time;
};

static void add_change(struct blocked_time *blocked, struct thread_change change)
{
    change.arrival = blocked->arrivals++;
    VECTOR_PUSH(&blocked->changes, change);
}

static size_t cpu_field_size(const struct blocked_time *blocked)
{
    return blocked->attr->sample_type & PERF_SAMPLE_CPU ? sizeof(uint64_t) : 0;
}

static size_t period_position(const struct blocked_time *blocked)
{
    return sizeof(struct sample_start) + cpu_field_size(blocked);
}

/* Where the thread entered the kernel, or 0 for a thread of the kernel's own. */
static uint64_t user_address(const struct blocked_time *blocked, const struct perf_event_header *sample)
{
    struct cursor body = cursor_over(sample, sample->size);
    cursor_seek(&body, period_position(blocked) + sizeof(uint64_t));
    for (uint64_t depth = cursor_u64(&body); depth-- && !body.failed;) {
        uint64_t address = cursor_u64(&body);
        if (address < PERF_CONTEXT_MAX)
            return address;
    }
    return 0;
}

static void add_sample(struct blocked_time *blocked, const struct perf_event_header *record)
{
    uint64_t address = user_address(blocked, record);
    if (!address)
        return;
    struct sample_start *sample = memory_copy(record, record->size);
    sample->ip = address;
    sample->header.misc = PERF_RECORD_MISC_USER;
    add_change(blocked,
               (struct thread_change){
                   .time = sample->time, .tid = sample->tid, .kind = CHANGE_SAMPLED, .sample = &sample->header});
}

static void add_switch(struct blocked_time *blocked, const struct perf_event_header *record)
{
    struct cursor trailer = cursor_over(record, record->size);
    cursor_seek(&trailer, record->size - 3 * sizeof(uint64_t) - cpu_field_size(blocked));
    cursor_u32(&trailer); /* the process */
    bool blocks = (record->misc & (PERF_RECORD_MISC_SWITCH_OUT | MISC_PREEMPTED)) == PERF_RECORD_MISC_SWITCH_OUT;
    struct thread_change change = {.tid = cursor_u32(&trailer), .kind = blocks ? CHANGE_BLOCKED : CHANGE_RUNNABLE};
    change.time = cursor_u64(&trailer);
    if (!trailer.failed)
        add_change(blocked, change);
}

void blocked_time_add(struct blocked_time *blocked, const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        add_sample(blocked, record);
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        add_switch(blocked, record);
}

void blocked_time_add_pause(struct blocked_time *blocked, uint32_t tid, uint64_t time)
{
    add_change(blocked, (struct thread_change){.time = time, .tid = tid, .kind = CHANGE_PAUSED});
}

static struct error *send_wait(const struct blocked_time *blocked, struct blocked_thread *thread, uint64_t time,
                               const struct record_sink *sink)
{
    if (!thread->since || time <= thread->since)
        return NULL;
    uint64_t period = time - thread->since;
    thread->since = time;
    ((struct sample_start *)thread->sample)->time = time;
    memcpy((uint8_t *)thread->sample + period_position(blocked), &period, sizeof period);
    return sink->record(sink->context, thread->sample);
}

static void forget_thread(struct blocked_time *blocked, struct blocked_thread *thread)
{
    free(thread->sample);
    MAP_REMOVE(&blocked->threads, thread->tid, 0);
}

/* A wait whose end was lost is dropped, since the thread may have run for any part of it. */
static struct error *apply_change(struct blocked_time *blocked, struct thread_change *change,
                                  const struct record_sink *sink)
{
    struct blocked_thread *thread = MAP_PUT(&blocked->threads, change->tid, 0);
    switch (change->kind) {
    case CHANGE_SAMPLED:
        free(thread->sample);
        thread->sample = change->sample;
        change->sample = NULL;
        thread->since = 0;
        break;
    case CHANGE_BLOCKED:
        if (thread->sample && !thread->since && !thread->is_being_paused)
            thread->since = change->time;
        else
            forget_thread(blocked, thread);
        break;
    case CHANGE_PAUSED:
        if (thread->since)
            forget_thread(blocked, thread);
        else
            thread->is_being_paused = true;
        break;
    case CHANGE_RUNNABLE:
        TRY(send_wait(blocked, thread, change->time, sink));
        if (!thread->is_being_paused)
            forget_thread(blocked, thread);
        break;
    }
    return NULL;
}

static int compare_changes(const void *first, const void *second)
{
    const struct thread_change *a = first, *b = second;
    return a->time != b->time ? compare_u64(a->time, b->time) : compare_u64(a->arrival, b->arrival);
}

struct error *blocked_time_flush(struct blocked_time *blocked, uint64_t time, bool is_last,
                                 const struct record_sink *sink)
{
    VECTOR_SORT(&blocked->changes, compare_changes);
    size_t due = VECTOR_COUNT_UP_TO(&blocked->changes, time);
    for (size_t i = 0; i < due; i++)
        TRY(apply_change(blocked, &blocked->changes.items[i], sink));
    blocked->changes.count -= due;
    for (size_t i = 0; i < blocked->changes.count; i++)
        blocked->changes.items[i] = blocked->changes.items[due + i];
    VECTOR_EACH(thread, &blocked->threads)
        if (is_last || thread->since + LONGEST_SLICE <= time)
            TRY(send_wait(blocked, thread, time, sink));
    return NULL;
}

void blocked_time_deinit(struct blocked_time *blocked)
{
    VECTOR_EACH(change, &blocked->changes)
        free(change->sample);
    VECTOR_EACH(thread, &blocked->threads)
        free(thread->sample);
    VECTOR_DEINIT(&blocked->changes);
    MAP_DEINIT(&blocked->threads);
}
