#include "collect/lookahead/tracer/outbox.h"

#include "base/clock.h"
#include "collect/lookahead/tracer/clock_event.h"

#include <string.h>

enum {
    MOST_TICKS_BEFORE_EXEC = 8,
    LONGEST_HOLD = 1000000000
};

/* The kernel numbers its events from 1 upwards. */
static const uint64_t first_own_id = UINT64_C(1) << 48;

static struct stack_copy *copy_stack_of(const struct call_chain *place)
{
    return place->stack ? stack_copy_create(place->stack) : NULL;
}

struct kept_place *kept_place_create(const struct call_chain *place)
{
    struct kept_place *kept = NEW(struct kept_place);
    *kept = (struct kept_place){*place, copy_stack_of(place)};
    kept->place.stack = kept->copy ? &kept->copy->state : NULL;
    return kept;
}

void kept_place_destroy(struct kept_place *kept)
{
    if (kept)
        free(kept->copy);
    free(kept);
}

void outbox_init(struct outbox *outbox, const struct live_event *ticks, uint64_t tick_period, bool call_chains)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = tick_period,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       PERF_SAMPLE_PERIOD | (call_chains ? PERF_SAMPLE_CALLCHAIN : 0u) |
                       (ticks ? ticks->attr.sample_type & PERF_SAMPLE_CPU : 0),
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    *outbox = (struct outbox){.events[EVENT_TICKS] = {.name = "cpu-clock:u", .attr = attr}};
    for (size_t i = 0; i < (ticks ? ticks->ids.count : 1); i++)
        VECTOR_PUSH(&outbox->events[EVENT_TICKS].ids, ticks ? ticks->ids.items[i] : first_own_id + 1);

    attr.config = PERF_COUNT_SW_TASK_CLOCK;
    attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
    outbox->events[EVENT_TRACES] = (struct live_event){.name = "task-clock:u", .attr = attr};
    VECTOR_PUSH(&outbox->events[EVENT_TRACES].ids, first_own_id);
}

void outbox_add_record(struct outbox *outbox, const struct perf_event_header *record)
{
    buffer_append(&outbox->side_records, record, record->size);
}

/* With an emulator, it is a branch stack. Takes the copy over. */
static void append_sample(struct outbox *outbox, struct sample_origin origin, const struct call_chain *place,
                          struct stack_copy *copy, const struct emulator *emulator)
{
    VECTOR_PUSH(&outbox->stacks, copy);
    const struct live_event *event = &outbox->events[emulator ? EVENT_TRACES : EVENT_TICKS];
    struct buffer *out = &outbox->samples;
    size_t start = out->count;
    struct perf_event_header header = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER};
    buffer_append(out, &header, sizeof header);
    buffer_u64(out, event->ids.items[0]);
    buffer_u64(out, place->frames[0]);
    buffer_u32(out, (uint32_t)origin.pid);
    buffer_u32(out, (uint32_t)origin.tid);
    /* Readers may already have passed on anything older than the last round. */
    buffer_u64(out, MAX_OF(origin.time, outbox->flush_time));
    if (event->attr.sample_type & PERF_SAMPLE_CPU)
        buffer_u64(out, origin.cpu);
    buffer_u64(out, origin.period);
    if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
        buffer_u64(out, place->count + 1);
        buffer_u64(out, PERF_CONTEXT_USER);
        buffer_append(out, place->frames, place->count * sizeof *place->frames);
    }
    if (emulator) {
        buffer_u64(out, emulator->branch_count);
        for (size_t i = emulator->branch_count; i--;)
            buffer_append(out, &emulator->branches[i], sizeof(struct branch));
    }
    header.size = (uint16_t)(out->count - start);
    memcpy(out->items + start, &header, sizeof header);
}

static void open_process(struct outbox *outbox, struct outbox_process *process, uint64_t time)
{
    VECTOR_EACH(tick, &process->held) {
        tick->origin.time = MAX_OF(tick->origin.time, time);
        append_sample(outbox, tick->origin, &tick->kept->place, copy_stack_of(&tick->kept->place), NULL);
        kept_place_destroy(tick->kept);
    }
    VECTOR_DEINIT(&process->held);
    process->is_open = true;
}

void outbox_add_trace(struct outbox *outbox, struct sample_origin origin, const struct trace *trace,
                      const struct emulator *emulator, const struct stack_capture *capture)
{
    if (emulator->branch_count) {
        append_sample(outbox, origin, &trace->end, capture ? stack_capture_at_end(capture, emulator) : NULL, emulator);
        origin.time = MAX_OF(origin.time, outbox->flush_time) + 1;
        open_process(outbox, MAP_PUT(&outbox->processes, (uint64_t)origin.pid, 0), origin.time);
    }
    outbox_add_tick(outbox, origin, &trace->start);
}

void outbox_add_tick(struct outbox *outbox, struct sample_origin origin, const struct call_chain *place)
{
    struct outbox_process *process = MAP_PUT(&outbox->processes, (uint64_t)origin.pid, 0);
    if (process->is_open)
        append_sample(outbox, origin, place, copy_stack_of(place), NULL);
    else
        VECTOR_PUSH(&process->held, (struct held_tick){origin, kept_place_create(place)});
}

void outbox_end_process(struct outbox *outbox, pid_t pid, uint64_t time)
{
    struct outbox_process *process = MAP_FIND(&outbox->processes, (uint64_t)pid, 0);
    if (!process)
        return;
    open_process(outbox, process, time - 1);
    MAP_REMOVE(&outbox->processes, (uint64_t)pid, 0);
}

size_t outbox_exec_process(struct outbox *outbox, pid_t pid, uint64_t time)
{
    struct outbox_process *process = MAP_FIND(&outbox->processes, (uint64_t)pid, 0);
    size_t dropped = process && process->held.count <= MOST_TICKS_BEFORE_EXEC ? process->held.count : 0;
    for (size_t i = 0; i < dropped; i++)
        kept_place_destroy(process->held.items[i].kept);
    if (dropped)
        process->held.count = 0;
    outbox_end_process(outbox, pid, time);
    return dropped;
}

static struct error *send_records(struct buffer *records, const struct record_sink *sink)
{
    for (size_t at = 0; at < records->count;) {
        const struct perf_event_header *record = (const void *)(records->items + at);
        TRY(sink->record(sink->context, record));
        at += record->size;
    }
    records->count = 0;
    return NULL;
}

static struct error *send_samples(struct outbox *outbox, const struct tracer_setup *setup)
{
    size_t at = 0;
    VECTOR_EACH(copy, &outbox->stacks) {
        const struct perf_event_header *record = (const void *)(outbox->samples.items + at);
        if (*copy)
            stack_sink_attach(setup->stacks, *copy);
        *copy = NULL;
        TRY(setup->sink->record(setup->sink->context, record));
        at += record->size;
    }
    outbox->samples.count = outbox->stacks.count = 0;
    return NULL;
}

struct error *outbox_flush(struct outbox *outbox, const struct tracer_setup *setup, bool is_last)
{
    uint64_t now = nanoseconds_now();
    VECTOR_EACH(process, &outbox->processes)
        if (process->held.count && (is_last || process->held.items[0].origin.time + LONGEST_HOLD < now))
            open_process(outbox, process, 0);
    outbox->flush_time = now;
    TRY(send_records(&outbox->side_records, setup->sink));
    return send_samples(outbox, setup);
}

void outbox_deinit(struct outbox *outbox)
{
    for (size_t i = 0; i < EVENT_COUNT; i++)
        VECTOR_DEINIT(&outbox->events[i].ids);
    VECTOR_EACH(process, &outbox->processes) {
        VECTOR_EACH(tick, &process->held)
            kept_place_destroy(tick->kept);
        VECTOR_DEINIT(&process->held);
    }
    VECTOR_EACH(copy, &outbox->stacks)
        free(*copy);
    VECTOR_DEINIT(&outbox->stacks);
    MAP_DEINIT(&outbox->processes);
    buffer_deinit(&outbox->side_records);
    buffer_deinit(&outbox->samples);
}
