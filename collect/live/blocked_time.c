#include "collect/live/blocked_time.h"

#include "base/cursor.h"

enum {
    LONGEST_SLICE = 1000000000
};

enum change_kind {
    CHANGE_SAMPLED, /* just before it leaves the CPU */
    CHANGE_BLOCKED,
    CHANGE_RUNNABLE,
    CHANGE_PAUSED,
    CHANGE_FOUND,
};

struct thread_change {
    uint32_t tid;
    enum change_kind kind;
    struct found_wait wait; /* for CHANGE_FOUND */
};

struct sample_start {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time;
};

static void add_change(struct blocked_time *blocked, uint64_t time, uint32_t tid, enum change_kind kind, void *sample)
{
    struct thread_change change = {.tid = tid, .kind = kind};
    time_order_add(&blocked->changes, time, memory_copy(&change, sizeof change), sample);
}

static size_t period_position(const struct blocked_time *blocked)
{
    return sizeof(struct sample_start) + (blocked->attr->sample_type & PERF_SAMPLE_CPU ? sizeof(uint64_t) : 0);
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
    add_change(blocked, sample->time, sample->tid, CHANGE_SAMPLED, sample);
}

static void add_switch(struct blocked_time *blocked, const struct perf_event_header *record)
{
    struct record_trailer trailer = record_trailer(blocked->attr, record);
    bool blocks = (record->misc & (PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)) ==
                  PERF_RECORD_MISC_SWITCH_OUT;
    if (trailer.time)
        add_change(blocked, trailer.time, (uint32_t)trailer.tid, blocks ? CHANGE_BLOCKED : CHANGE_RUNNABLE, NULL);
}

void blocked_time_add(struct blocked_time *blocked, const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        add_sample(blocked, record);
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        add_switch(blocked, record);
}

void blocked_time_add_found(struct blocked_time *blocked, const struct perf_event_header *sample,
                            struct found_wait wait, uint64_t time)
{
    struct thread_change change = {((const struct sample_start *)sample)->tid, CHANGE_FOUND, wait};
    time_order_add(&blocked->changes, time, memory_copy(&change, sizeof change), memory_copy(sample, sample->size));
    blocked->found_count++;
}

void blocked_time_add_pause(struct blocked_time *blocked, uint32_t tid, uint64_t time)
{
    add_change(blocked, time, tid, CHANGE_PAUSED, NULL);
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

/* Times count from the first sample. Were that the end of a wait, the wait would lie before all ranges. */
static struct error *begin_wait(struct blocked_time *blocked, struct blocked_thread *thread, uint64_t since,
                                const struct record_sink *sink)
{
    thread->since = since;
    if (blocked->first_wait && blocked->first_wait <= since)
        return NULL;
    blocked->first_wait = since;
    return send_wait(blocked, thread, since + 1, sink);
}

static void forget_thread(struct blocked_time *blocked, struct blocked_thread *thread)
{
    free(thread->sample);
    MAP_REMOVE(&blocked->threads, thread->tid, 0);
}

/* The kernel's own records of the thread come first: they have all its registers, and cannot be torn. */
static struct error *apply_found(struct blocked_time *blocked, struct blocked_thread *thread, struct found_wait wait,
                                 struct perf_event_header *sample, const struct record_sink *sink)
{
    uint64_t changed_at = MAP_PUT(&blocked->last_changes, thread->tid, 0)->time;
    if (!--blocked->found_count)
        MAP_DEINIT(&blocked->last_changes);
    if (thread->sample || changed_at >= wait.looked_at) {
        free(sample);
        return NULL;
    }
    thread->sample = sample;
    return begin_wait(blocked, thread, MAX_OF(wait.since, changed_at), sink);
}

/* A wait whose end was lost is dropped, since the thread may have run for any part of it. */
static struct error *apply_change(struct blocked_time *blocked, const struct waiting_record *due,
                                  const struct record_sink *sink)
{
    AUTO_FREE struct thread_change *change = (void *)due->bytes;
    struct blocked_thread *thread = MAP_PUT(&blocked->threads, change->tid, 0);
    if (blocked->found_count && change->kind != CHANGE_FOUND)
        MAP_PUT(&blocked->last_changes, change->tid, 0)->time = due->time;
    switch (change->kind) {
    case CHANGE_FOUND:
        return apply_found(blocked, thread, change->wait, due->companion, sink);
    case CHANGE_SAMPLED:
        free(thread->sample);
        thread->sample = due->companion;
        thread->since = 0;
        break;
    case CHANGE_BLOCKED:
        if (thread->sample && !thread->since && !thread->is_being_paused)
            return begin_wait(blocked, thread, due->time, sink);
        forget_thread(blocked, thread);
        break;
    case CHANGE_PAUSED:
        if (thread->since)
            forget_thread(blocked, thread);
        else
            thread->is_being_paused = true;
        break;
    case CHANGE_RUNNABLE:
        TRY(send_wait(blocked, thread, due->time, sink));
        if (!thread->is_being_paused)
            forget_thread(blocked, thread);
        break;
    }
    return NULL;
}

struct error *blocked_time_flush(struct blocked_time *blocked, uint64_t time, bool is_last,
                                 const struct record_sink *sink)
{
    blocked->changes.safe_until = time;
    for (struct waiting_record due; time_order_take(&blocked->changes, 0, &due);)
        TRY(apply_change(blocked, &due, sink));
    VECTOR_EACH(thread, &blocked->threads)
        if (is_last || thread->since + LONGEST_SLICE <= time)
            TRY(send_wait(blocked, thread, time, sink));
    return NULL;
}

void blocked_time_deinit(struct blocked_time *blocked)
{
    VECTOR_EACH(thread, &blocked->threads)
        free(thread->sample);
    time_order_discard(&blocked->changes);
    MAP_DEINIT(&blocked->threads);
    MAP_DEINIT(&blocked->last_changes);
}
