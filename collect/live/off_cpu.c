#include "collect/live/off_cpu.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/thread.h"
#include "collect/events/open.h"
#include "collect/live/blocked_threads.h"
#include "collect/live/samplers.h"
#include "collect/user_state.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    READER_PATIENCE = 1000000000,
};

struct off_cpu {
    struct samplers samplers;
    VECTOR(struct live_event) events;
    struct blocked_time blocked;

    struct thread reader;
    int stop;             /* an eventfd that ends the reader */
    pthread_mutex_t lock; /* over the rings and `unread` */
    struct buffer unread;
};

/* The event fires inside the kernel, so it sees nothing if the kernel is excluded. */
struct planned_event off_cpu_plan_event(const struct event_plan *plan)
{
    struct planned_event event = {
        .name = OFF_CPU_EVENT_NAME,
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .size = sizeof event.attr,
                 .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                 .sample_period = 1,
                 .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
                 .exclude_hv = 1,
                 .exclude_callchain_kernel = 1,
                 .context_switch = 1},
    };
    user_state_request(&event.attr, 0);
    VECTOR_EACH(model, &plan->events) {
        if (model->attr.sample_stack_user) {
            event.attr.sample_regs_user = model->attr.sample_regs_user;
            event.attr.sample_stack_user = model->attr.sample_stack_user;
        }
    }
    return event;
}

static struct error *check_allowed(const struct event_plan *plan, const struct planned_event *event)
{
    if (!plan->events.count)
        return error_detail(error_new("--off-cpu needs perf events, which are refused here"),
                            "'hotfeed doctor' says how to allow them.");
    AUTO_CLOSE int descriptor = event_open_on_self(event->attr);
    if (descriptor >= 0)
        return NULL;
    if (errno != EACCES && errno != EPERM)
        return error_context(event_explain_refusal(event, SCOPE_OWN_PROCESS, errno), "--off-cpu");
    struct error *error = error_new("--off-cpu is not allowed for this user");
    error_detail(error, "Threads block inside the kernel, and sampling there takes a privilege.");
    return error_detail(error,
                        "Run 'sudo sysctl kernel.perf_event_paranoid=1', or record as root or with CAP_PERFMON.");
}

/* Where the size of a sample's copy of the stack stands, or 0 if it has none. */
static size_t find_stack(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
    if (record->type != PERF_RECORD_SAMPLE || !(attr->sample_type & PERF_SAMPLE_STACK_USER))
        return 0;
    struct cursor body = cursor_over(record, record->size);
    size_t words_before_chain = attr->sample_type & PERF_SAMPLE_CPU ? 7 : 6;
    cursor_take_array(&body, words_before_chain, WORD);
    cursor_take_array(&body, cursor_u64(&body), WORD);
    if (attr->sample_type & PERF_SAMPLE_REGS_USER && cursor_u64(&body) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_take_array(&body, (uint64_t)__builtin_popcountll(attr->sample_regs_user), WORD);
    return cursor_left(&body) > (size_t)2 * WORD ? body.position : 0;
}

/* Most of the room for the stack is empty, and a round can hold thousands of samples. */
static struct error *keep_record(void *context, const struct perf_event_header *record)
{
    struct off_cpu *off_cpu = context;
    struct buffer *unread = &off_cpu->unread;
    const uint64_t *words = (const void *)record;
    size_t at = find_stack(off_cpu->blocked.attr, record), start = unread->count;
    uint64_t filled = words[record->size / WORD - 1], room = filled / WORD * WORD + WORD;
    if (!at || filled >= words[at / WORD]) {
        buffer_append(unread, record, record->size);
        return NULL;
    }
    buffer_append(unread, record, at);
    buffer_u64(unread, room);
    buffer_append(unread, words + at / WORD + 1, room);
    buffer_u64(unread, filled);
    ((struct perf_event_header *)(unread->items + start))->size = (uint16_t)(unread->count - start);
    return NULL;
}

/* Moves all that has been read to `taken`, if that is given. */
static struct error *read_rings(struct off_cpu *off_cpu, struct buffer *taken)
{
    struct record_sink sink = {.context = off_cpu, .record = keep_record};
    struct error *error = NULL;
    HOLD_LOCK(&off_cpu->lock);
    for (size_t i = 0; i < off_cpu->samplers.cpus.count && !error; i++)
        error = ring_drain(&off_cpu->samplers.cpus.items[i].ring, &sink);
    if (taken) {
        *taken = off_cpu->unread;
        off_cpu->unread = (struct buffer){0};
    }
    return error;
}

/* A damaged ring fails again in off_cpu_flush(), which reports it. */
static void *run_reader(void *context)
{
    struct off_cpu *off_cpu = context;
    while (!samplers_wait(&off_cpu->samplers, off_cpu->stop, READER_PATIENCE).other_is_ready)
        error_destroy(read_rings(off_cpu, NULL));
    return NULL;
}

static struct error *start_reader(struct off_cpu *off_cpu)
{
    off_cpu->stop = eventfd(0, EFD_CLOEXEC);
    int code = off_cpu->stop < 0 ? errno : thread_start_without_signals(&off_cpu->reader, run_reader, off_cpu);
    return code ? error_from_errno(code, "cannot start the thread that --off-cpu needs") : NULL;
}

struct error *off_cpu_create(const struct event_plan *plan, const struct target *target, pid_t command,
                             struct warnings *warnings, struct off_cpu **created)
{
    struct off_cpu *off_cpu = *created = NEW(struct off_cpu);
    off_cpu->stop = -1;
    pthread_mutex_init(&off_cpu->lock, NULL);
    struct planned_event event = off_cpu_plan_event(plan);
    TRY(check_allowed(plan, &event));
    TRY(samplers_init(&off_cpu->samplers, &(struct event_plan){.events = {&event, 1, 1}}, target, command, SIZE_MAX,
                      warnings));
    off_cpu->blocked.attr = &off_cpu->samplers.events.items[0].attr;
    TRY(start_reader(off_cpu));
    if (target->kind != TARGET_COMMAND) {
        TRY(samplers_switch(&off_cpu->samplers, true));
        blocked_threads_find(&off_cpu->samplers, target, &off_cpu->blocked, warnings);
    }
    return NULL;
}

const struct live_event *off_cpu_add_event(struct off_cpu *off_cpu, const struct live_event *events, size_t *count)
{
    for (const struct live_event *event = events; event < events + *count; event++)
        VECTOR_PUSH(&off_cpu->events, *event);
    /* Context switches in user mode, which no kernel gives, are how readers know the event before its name. */
    struct live_event own = off_cpu->samplers.events.items[0];
    own.attr.exclude_kernel = 1;
    own.attr.context_switch = 0;
    VECTOR_PUSH(&off_cpu->events, own);
    *count = off_cpu->events.count;
    return off_cpu->events.items;
}

void off_cpu_note_pause(void *off_cpu, pid_t tid, uint64_t time)
{
    blocked_time_add_pause(&((struct off_cpu *)off_cpu)->blocked, (uint32_t)tid, time);
}

struct error *off_cpu_flush(struct off_cpu *off_cpu, bool is_last, const struct record_sink *sink)
{
    uint64_t now = nanoseconds_now();
    CLEANUP(buffer_deinit) struct buffer records = {0};
    TRY(read_rings(off_cpu, &records));
    if (is_last)
        TRY(samplers_switch(&off_cpu->samplers, false));
    for (size_t at = 0; at < records.count;) {
        const struct perf_event_header *record = (const void *)(records.items + at);
        if (record->type == PERF_RECORD_LOST)
            TRY(sink->record(sink->context, record));
        blocked_time_add(&off_cpu->blocked, record);
        at += record->size;
    }
    return blocked_time_flush(&off_cpu->blocked, now, is_last, sink);
}

uint64_t off_cpu_count_lost(const struct off_cpu *off_cpu)
{
    return off_cpu ? samplers_count_lost(&off_cpu->samplers) : 0;
}

void off_cpu_destroy(struct off_cpu *off_cpu)
{
    if (!off_cpu)
        return;
    eventfd_write(off_cpu->stop, 1);
    thread_join(&off_cpu->reader);
    close_descriptor_at(&off_cpu->stop);
    pthread_mutex_destroy(&off_cpu->lock);
    buffer_deinit(&off_cpu->unread);
    blocked_time_deinit(&off_cpu->blocked);
    VECTOR_DEINIT(&off_cpu->events);
    samplers_deinit(&off_cpu->samplers);
    free(off_cpu);
}
