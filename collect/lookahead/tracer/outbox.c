#include "collect/lookahead/tracer/outbox.h"

#include "collect/live/synthesize.h"

#include <string.h>
#include <time.h>

/* The kernel numbers its events from 1 upwards. */
static const uint64_t first_own_id = UINT64_C(1) << 48;

void outbox_init(struct outbox *outbox, const struct live_event *ticks, uint64_t tick_period, bool call_chains)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = tick_period,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_WEIGHT | (call_chains ? PERF_SAMPLE_CALLCHAIN : 0u) |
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

/* With a trace, it is a branch stack. Takes the place's stack over. The weight is the time that no branches tell of. */
static void append_sample(struct outbox *outbox, struct sample_origin origin, struct place *place,
                          const struct trace *trace, uint64_t weight)
{
    VECTOR_PUSH(&outbox->stacks, place->stack);
    place->stack = NULL;
    const struct live_event *event = &outbox->events[trace ? EVENT_TRACES : EVENT_TICKS];
    struct buffer *out = &outbox->samples;
    size_t start = out->count;
    struct perf_event_header header = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER};
    buffer_append(out, &header, sizeof header);
    buffer_u64(out, event->ids.items[0]);
    buffer_u64(out, place->frames.items[0]);
    buffer_u32(out, (uint32_t)origin.pid);
    buffer_u32(out, (uint32_t)origin.tid);
    buffer_u64(out, origin.time);
    if (event->attr.sample_type & PERF_SAMPLE_CPU)
        buffer_u64(out, origin.cpu);
    buffer_u64(out, origin.period);
    if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
        buffer_u64(out, place->frames.count + 1);
        buffer_u64(out, PERF_CONTEXT_USER);
        buffer_append(out, place->frames.items, place->frames.count * sizeof *place->frames.items);
    }
    if (trace) {
        buffer_u64(out, trace->branch_count);
        buffer_append(out, trace->branches, trace->branch_count * sizeof *trace->branches);
    }
    buffer_u64(out, weight);
    header.size = (uint16_t)(out->count - start);
    memcpy(out->items + start, &header, sizeof header);
}

static struct error *append_record(void *context, const struct perf_event_header *record)
{
    struct outbox *outbox = context;
    VECTOR_PUSH(&outbox->stacks, NULL);
    buffer_append(&outbox->samples, record, record->size);
    return NULL;
}

/*
 * llvm-profgen reads the processes that ran its binary as `perf script` text. If the line before the first branch stack
 * is a bare address, it takes that for a call chain, and writes an empty profile. A mapping with the stack's time puts
 * another line there, since perf keeps records of one time in their order. Real call chains end in an empty line.
 */
static void announce_first_trace(struct outbox *outbox, struct sample_origin origin)
{
    const struct live_event *ticks = &outbox->events[EVENT_TICKS];
    if (ticks->attr.sample_type & PERF_SAMPLE_CALLCHAIN || MAP_FIND(&outbox->traced, (uint64_t)origin.pid, 0))
        return;
    MAP_PUT(&outbox->traced, (uint64_t)origin.pid, 0);
    struct record_sink sink = {.context = outbox, .record = append_record};
    struct synthesizer synthesizer = {.sink = &sink, .event = ticks, .time = origin.time};
    error_destroy(synthesize_mark(&synthesizer, origin.pid, "[first-trace]"));
}

void outbox_add(struct outbox *outbox, struct finding finding)
{
    /* Readers may already have passed on anything older than the last round. */
    finding.origin.time = MAX_OF(finding.origin.time, outbox->flush_time);
    bool has_branches = finding.trace && finding.trace->branch_count;
    if (has_branches) {
        struct sample_origin origin = finding.origin;
        origin.period = finding.stands_for;
        announce_first_trace(outbox, origin);
        append_sample(outbox, origin, &finding.trace->end, finding.trace,
                      (uint64_t)((double)origin.period * (1 - finding.trace->covered)));
        finding.origin.time++;
    }
    append_sample(outbox, finding.origin, &finding.start, NULL, has_branches ? 0 : finding.stands_for);
    finding_deinit(&finding);
}

void outbox_end_process(struct outbox *outbox, pid_t pid)
{
    if (MAP_FIND(&outbox->traced, (uint64_t)pid, 0))
        MAP_REMOVE(&outbox->traced, (uint64_t)pid, 0);
}

struct error *outbox_flush(struct outbox *outbox, const struct tracer_setup *setup, uint64_t time)
{
    outbox->flush_time = time;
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

void outbox_deinit(struct outbox *outbox)
{
    for (size_t i = 0; i < EVENT_COUNT; i++)
        VECTOR_DEINIT(&outbox->events[i].ids);
    VECTOR_EACH(copy, &outbox->stacks)
        free(*copy);
    VECTOR_DEINIT(&outbox->stacks);
    MAP_DEINIT(&outbox->traced);
    buffer_deinit(&outbox->samples);
}
