/*
 * Runs the agent on a described CPU with branch hardware. The functions of session.h here stand in for the kernel.
 *
 *     described_agent STORE SPOOL BINARY (steer | keep) WINDOW...
 *
 * A window is BRANCHES,SECONDS,FIRST,LAST: for so many seconds of CPU time, the code between two file offsets runs in a
 * loop, with so many taken branches a second. It prints the period and the number of stacks of each window.
 */
#include "base/clock.h"
#include "binary/binary.h"
#include "cli/frame/print.h"
#include "fleet/agent/agent.h"
#include "fleet/agent/rates.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BASE = 0x10000000,
    DEPTH = 16,
    FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
};

struct session {
    struct record_sink sink;
    const struct event_plan *plan;
    struct session_summary summary;
    bool is_attached;
    uint64_t time;
};

static const char *binary;
static char **windows;

static void append_process(struct buffer *record)
{
    buffer_u32(record, (uint32_t)getpid());
    buffer_u32(record, (uint32_t)getpid());
}

static struct error *send_record(struct session *session, struct buffer *record)
{
    struct perf_event_header *header = (void *)record->items;
    header->size = (uint16_t)record->count;
    return session->sink.record(session->sink.context, header);
}

static struct error *send_mapping(struct session *session)
{
    AUTO_CLOSE int descriptor = open(binary, O_RDONLY | O_CLOEXEC);
    struct build_id id = binary_read_build_id_from(descriptor);
    struct mmap2_record mapping = {.header = {PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0},
                                   .pid = (uint32_t)getpid(),
                                   .tid = (uint32_t)getpid(),
                                   .start = BASE,
                                   .length = 1 << 20,
                                   .protection = PROT_EXEC};
    mmap2_set_build_id(&mapping, &id);
    CLEANUP(buffer_deinit) struct buffer record = {0};
    buffer_append(&record, &mapping, sizeof mapping);
    buffer_string(&record, binary);
    buffer_zeros(&record, -record.count % 8);
    append_process(&record);
    buffer_u64(&record, ++session->time);
    buffer_u64(&record, 1);
    return send_record(session, &record);
}

static struct error *send_sample(struct session *session, size_t event, struct branch loop)
{
    CLEANUP(buffer_deinit) struct buffer record = {0};
    struct perf_event_header header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0};
    buffer_append(&record, &header, sizeof header);
    buffer_u64(&record, event + 1);
    buffer_u64(&record, loop.to);
    append_process(&record);
    buffer_u64(&record, ++session->time);
    if (event == 0) {
        buffer_u64(&record, DEPTH);
        for (size_t i = 0; i < DEPTH; i++)
            buffer_append(&record, &loop, sizeof loop);
    }
    return send_record(session, &record);
}

struct session *session_create(const struct session_options *options)
{
    struct session *session = NEW(struct session);
    *session = (struct session){.sink = options->sink, .plan = options->plan};
    return session;
}

struct error *session_start(struct session *session)
{
    uint64_t ids[] = {1, 2};
    struct live_event events[2];
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        const struct planned_event *planned = &session->plan->events.items[i];
        events[i] = (struct live_event){.name = planned->name, .attr = planned->attr, .ids = {&ids[i], 1, 1}};
        events[i].attr.sample_id_all = 1;
    }
    TRY(session->sink.begin(session->sink.context, events, COUNT_OF(events)));
    session->is_attached = true;
    return send_mapping(session);
}

struct error *session_attach(struct session *session, const struct event_plan *plan, const struct target *target,
                             const struct tracer_options *tracing)
{
    (void)target, (void)tracing;
    session->plan = plan;
    return session_start(session);
}

struct error *session_step(struct session *session, double most_seconds)
{
    (void)most_seconds;
    if (!*windows) {
        session->summary.end = END_DURATION;
        return NULL;
    }
    char *text = *windows++;
    double rate = strtod(text, &text), seconds = strtod(text + 1, &text);
    struct branch loop = {.to = BASE + strtoull(text + 1, &text, 0)};
    loop.from = BASE + strtoull(text + 1, NULL, 0);
    const struct planned_event *events = session->plan->events.items;
    uint64_t samples[] = {(uint64_t)(rate * seconds) / events[0].attr.sample_period,
                          (uint64_t)(seconds * 1e9) / events[1].attr.sample_period};
    printf("%" PRIu64 " %" PRIu64 "\n", (uint64_t)events[0].attr.sample_period, samples[0]);
    for (size_t event = 0; event < COUNT_OF(samples); event++)
        for (uint64_t i = 0; i < samples[event]; i++)
            TRY(send_sample(session, event, loop));
    /* Records wait for two rounds. */
    for (int round = 0; round < 3; round++)
        TRY(session->sink.round(session->sink.context));
    return NULL;
}

struct error *session_detach(struct session *session)
{
    session->is_attached = false;
    return NULL;
}

bool session_take_user_signal(struct session *session)
{
    (void)session;
    return false;
}

bool session_is_attached(const struct session *session)
{
    return session->is_attached;
}

const struct session_summary *session_summary(const struct session *session)
{
    return &session->summary;
}

void session_destroy(struct session *session)
{
    free(session);
}

static struct error *run_agent(struct store *store, const char *spool, bool steers)
{
    CLEANUP(event_plan_deinit) struct event_plan plan = {.source = SOURCE_HARDWARE};
    VECTOR_PUSH(&plan.events, (struct planned_event){.name = "cpu/r20c4/",
                                                     .attr = {.type = PERF_TYPE_RAW,
                                                              .size = sizeof(struct perf_event_attr),
                                                              .config = 0x20c4,
                                                              .sample_period = 500009,
                                                              .sample_type = FIELDS | PERF_SAMPLE_BRANCH_STACK,
                                                              .branch_sample_type = PERF_SAMPLE_BRANCH_ANY}});
    rates_fit_overhead(&plan, 1);
    rates_add_clock(&plan);
    struct label labels[] = {{"host", "h"}, {"service", "search"}};
    CLEANUP(string_vector_deinit) string_vector notes = {0};
    uint64_t pid = (uint64_t)getpid();
    struct agent *agent = agent_create(&(struct agent_options){
        .session = {.plan = &plan,
                    .target = &(struct target){.kind = TARGET_PROCESSES, .pids = {&pid, 1, 1}},
                    .tracing.overhead = 1},
        .labels = &(label_list){labels, 2, 2},
        .window = 0, /* so each step is one */
        .steers = steers,
        .store = store,
        .spool = {spool, 1 << 24},
        .notes = &notes,
    });
    struct error *error = agent_start(agent);
    for (bool has_ended = false; !error && !has_ended;)
        error = agent_step(agent, &has_ended);
    if (!agent_finish(agent))
        abort();
    agent_destroy(agent);
    return error;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return EXIT_FAILURE;
    binary = argv[3];
    windows = argv + 5;
    struct store *store = NULL;
    struct error *error = store_open(argv[1], &(struct store_options){.creates = true}, &store);
    if (!error) {
        error = run_agent(store, argv[2], strcmp(argv[4], "steer") == 0);
        store_close(store);
    }
    return error ? print_failure(error, EXIT_FAILURE) : EXIT_SUCCESS;
}
