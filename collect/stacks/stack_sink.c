#include "collect/stacks/stack_sink.h"

#include "base/buffer.h"
#include "collect/live/process_memory.h"
#include "collect/perf_data/decode.h"
#include "collect/perf_data/order.h"
#include "collect/stacks/live_code.h"

enum {
    WORD = sizeof(uint64_t),
    LEAST_PAGE_BYTES = 4096,
};

struct stack_sink {
    struct record_sink next;
    struct stack_tally *tally;
    VECTOR(struct live_event) events;   /* as the next sink knows them */
    struct event_table opened, written; /* with and without the user state */
    struct live_code *code;
    struct time_order order; /* changes of address spaces, and samples with their stack_copy as the companion */
    struct stack_copy *attached;
    u64_vector chain;
    struct buffer scratch;
};

static struct error *begin_events(void *context, const struct live_event *events, size_t count)
{
    struct stack_sink *sink = context;
    for (size_t i = 0; i < count; i++) {
        struct live_event event = events[i];
        TRY(event_table_add_live(&sink->opened, &event));
        /* The software source attaches its copies itself. Precise events keep the kernel's chain. */
        bool is_unwound = event.attr.sample_stack_user || event.attr.type == PERF_TYPE_SOFTWARE;
        event.attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        event.attr.sample_regs_user = event.attr.sample_stack_user = 0;
        if (is_unwound && event.attr.sample_type & PERF_SAMPLE_CALLCHAIN)
            event.attr.sample_max_stack = MOST_UNWOUND_FRAMES;
        TRY(event_table_add_live(&sink->written, &event));
        VECTOR_PUSH(&sink->events, event);
    }
    return sink->next.begin(sink->next.context, sink->events.items, count);
}

/* A copy of the record in the scratch buffer, with `size` bytes at `place` replaced. */
static const struct perf_event_header *splice(struct stack_sink *sink, const struct perf_event_header *raw,
                                              const void *place, size_t size, const void *bytes, size_t new_size)
{
    size_t before = (size_t)((const uint8_t *)place - (const uint8_t *)raw);
    sink->scratch.count = 0;
    buffer_append(&sink->scratch, raw, before);
    buffer_append(&sink->scratch, bytes, new_size);
    buffer_append(&sink->scratch, (const uint8_t *)place + size, raw->size - before - size);
    struct perf_event_header *result = (void *)sink->scratch.items;
    result->size = (uint16_t)sink->scratch.count;
    return result;
}

static struct error *take_sample(struct stack_sink *sink, const struct perf_event_header *raw,
                                 const struct record *record)
{
    const struct user_state *user = &record->sample.user;
    struct stack_copy *copy = sink->attached;
    sink->attached = NULL;
    struct unwind_state state;
    if (!copy && user_state_prepare(user, &state))
        copy = stack_copy_create(&state);
    if (user->field_size)
        raw = splice(sink, raw, user->field, user->field_size, "", 0);
    /* Kernel threads and 32-bit code keep the chain that the kernel found. */
    if (!copy)
        return sink->next.record(sink->next.context, raw);
    time_order_add(&sink->order, record->time, memory_copy(raw, raw->size), copy);
    return NULL;
}

static struct error *take_record(void *context, const struct perf_event_header *raw)
{
    struct stack_sink *sink = context;
    struct record record;
    if (!decode_record(&sink->opened, raw, &record, &(struct loss_tally){0}))
        return sink->next.record(sink->next.context, raw);
    if (record.kind == RECORD_SAMPLE)
        return take_sample(sink, raw, &record);
    time_order_add(&sink->order, record.time, memory_copy(raw, raw->size), NULL);
    return sink->next.record(sink->next.context, raw);
}

/*
 * Frame pointers reach beyond the copy of the stack. They are believed if they agree with all that was unwound; they
 * may have skipped the first caller.
 */
static void extend_by_frame_pointers(u64_vector *chain, size_t leaf, const uint64_t *walked, size_t count, size_t most,
                                     struct unwind_space space)
{
    size_t callers = chain->count - leaf - 1;
    for (size_t skipped = 0; skipped <= MIN_OF(callers, 1); skipped++) {
        size_t shared = callers - skipped;
        if (count <= 1 + shared || memcmp(chain->items + leaf + 1 + skipped, walked + 1, shared * WORD) != 0)
            continue;
        for (size_t i = 1 + shared;
             i < count && chain->count < most && space.find(space.context, walked[i] - 1).is_code; i++)
            VECTOR_PUSH(chain, walked[i]);
        return;
    }
}

/*
 * The kernel's copy ends at the first page that the program has never touched, as in a large local array. Reading such
 * pages maps them, so that later copies are whole. What is read is too late to be of use for this sample.
 */
static void map_untouched_pages(int32_t pid, const struct unwind_state *state)
{
    uint8_t bytes[DEFAULT_STACK_KIB * 1024];
    uint64_t end = state->stack_start + state->stack_size;
    if (state->stack_size >= sizeof bytes || end % LEAST_PAGE_BYTES)
        return;
    /* From the last byte that was copied, since `end` may already belong to the next mapping. */
    size_t overlap = state->stack_size > 0;
    process_memory_read_once(pid, end - overlap, bytes, sizeof bytes - state->stack_size + overlap);
}

/* `room` is the number of entries that the record can hold. */
static void make_chain(struct stack_sink *sink, const struct sample *sample, const struct waiting_record *waiting,
                       size_t room)
{
    const struct stack_copy *copy = waiting->companion;
    u64_vector *chain = &sink->chain;
    size_t kernel = chain_kernel_length(sample), most = MIN_OF(room, (size_t)MOST_UNWOUND_FRAMES) - 1;
    chain->count = 0;
    for (size_t i = 0; i < kernel; i++)
        VECTOR_PUSH(chain, sample->chain[i]);
    VECTOR_PUSH(chain, (uint64_t)PERF_CONTEXT_USER);
    struct unwind_space space = live_code_space(sink->code, sample, waiting->time);
    sink->tally->unwound++;
    if (unwind_stack(&copy->state, space, most, chain))
        return;
    sink->tally->broken++;
    map_untouched_pages(sample->tid, &copy->state);
    if (kernel < sample->chain_count)
        extend_by_frame_pointers(chain, kernel + 1, sample->chain + kernel + 1, sample->chain_count - kernel - 1, most,
                                 space);
    VECTOR_PUSH(chain, (uint64_t)PERF_CONTEXT_USER);
}

static struct error *send_sample(struct stack_sink *sink, const struct waiting_record *waiting,
                                 const struct sample *sample)
{
    const struct perf_event_header *raw = waiting->bytes;
    size_t spare = (size_t)(UINT16_MAX - raw->size) / WORD;
    /* The least that a chain adds is the thread's address between two markers. */
    if (!sample->chain || spare < 3)
        return sink->next.record(sink->next.context, raw);
    make_chain(sink, sample, waiting, sample->chain_count + spare);
    size_t count_at = (size_t)((const uint8_t *)sample->chain - (const uint8_t *)raw) - WORD;
    uint64_t count = sink->chain.count;
    raw = splice(sink, raw, sample->chain, sample->chain_count * WORD, sink->chain.items, count * WORD);
    memcpy(sink->scratch.items + count_at, &count, sizeof count);
    return sink->next.record(sink->next.context, raw);
}

static struct error *settle(struct stack_sink *sink, const struct waiting_record *waiting)
{
    struct record record;
    if (!decode_record(&sink->written, waiting->bytes, &record, &(struct loss_tally){0}))
        return error_new("a record could not be read again after its stack was taken out");
    if (waiting->companion)
        return send_sample(sink, waiting, &record.sample);
    live_code_apply(sink->code, waiting->bytes, &record);
    return NULL;
}

static struct error *end_round(void *context)
{
    struct stack_sink *sink = context;
    time_order_end_round(&sink->order);
    for (struct waiting_record waiting; time_order_take(&sink->order, 0, &waiting);) {
        struct error *error = settle(sink, &waiting);
        free((void *)waiting.bytes);
        free(waiting.companion);
        TRY(error);
    }
    return sink->next.round(sink->next.context);
}

struct stack_sink *stack_sink_create(struct record_sink next, struct stack_tally *tally)
{
    struct stack_sink *sink = NEW(struct stack_sink);
    sink->next = next;
    sink->tally = tally;
    sink->code = live_code_create();
    return sink;
}

struct record_sink stack_sink_inlet(struct stack_sink *sink)
{
    return (struct record_sink){.context = sink, .begin = begin_events, .record = take_record, .round = end_round};
}

void stack_sink_attach(struct stack_sink *sink, struct stack_copy *copy)
{
    free(sink->attached);
    sink->attached = copy;
}

void stack_sink_destroy(struct stack_sink *sink)
{
    if (!sink)
        return;
    time_order_discard(&sink->order);
    VECTOR_DEINIT(&sink->events);
    VECTOR_DEINIT(&sink->chain);
    event_table_deinit(&sink->opened);
    event_table_deinit(&sink->written);
    live_code_destroy(sink->code);
    buffer_deinit(&sink->scratch);
    free(sink->attached);
    free(sink);
}
