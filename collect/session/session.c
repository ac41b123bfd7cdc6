#include "collect/session/session.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "collect/live/command/launch.h"
#include "collect/live/off_cpu.h"
#include "collect/live/samplers.h"
#include "collect/live/synthesize.h"
#include "collect/live/usage/usage_meter.h"

#include <math.h>

static const double round_seconds = 0.1, continuous_round_seconds = 0.25;
/* How often a continuous session walks its tree of cgroups. */
static const double listing_seconds = 10;

enum {
    SMALL_RING_BYTES = 256 << 10,
    SMALL_STACK_RING_BYTES = 1 << 20,
    SMALL_TIMER_STACK_RING_BYTES = 4 << 20,
    GUESSED_FREQUENCY = 1000, /* of an event with a fixed period */
};

struct session {
    struct session_options options;
    struct session_summary summary;
    struct signal_watch signals;
    struct launch launch;
    bool command_runs, is_attached, targets_command;
    struct samplers samplers;
    struct tracer *tracer;     /* NULL unless the source is software */
    struct stack_sink *stacks; /* NULL without call chains */
    struct record_sink outlet; /* that, or else the caller's sink */
    struct record_sink inlet;  /* counts records on their way to the caller's sink */
    struct off_cpu *off_cpu;   /* or NULL */
    struct synthesizer synthesizer;
    key_set described; /* processes whose mappings the sink has been told */
    double start_time, listing_time;
    struct usage_meter *meter;
};

/* A process that forks or execs inside a cgroup is described by the kernel. */
static void follow_cgroup_members(struct session *session, const struct perf_event_header *record)
{
    struct cursor body = cursor_over(record + 1, record->size - sizeof *record);
    uint32_t pid = cursor_u32(&body), parent = cursor_u32(&body);
    if ((record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) ||
        (record->type == PERF_RECORD_FORK && MAP_FIND(&session->described, parent, 0)))
        MAP_PUT(&session->described, pid, 0);
}

/* Between listings, a process that was moved into the cgroup shows itself by its first sample. */
static struct error *describe_newcomer(struct session *session, const struct perf_event_header *sample)
{
    struct cursor body = cursor_over(sample + 1, sample->size - sizeof *sample);
    cursor_take(&body, 2 * sizeof(uint64_t)); /* the event's id and the address */
    uint32_t pid = cursor_u32(&body);
    if (!pid || MAP_FIND(&session->described, pid, 0))
        return NULL;
    MAP_PUT(&session->described, pid, 0);
    MAP_DEINIT(&session->synthesizer.files);
    return synthesize_process(&session->synthesizer, (pid_t)pid);
}

static struct error *pass_record(void *context, const struct perf_event_header *record)
{
    struct session *session = context;
    record_tally_add(&session->summary.tally, record);
    if (session->options.target->kind == TARGET_CGROUP)
        follow_cgroup_members(session, record);
    if (session->options.target->kind == TARGET_CGROUP && session->options.is_continuous &&
        record->type == PERF_RECORD_SAMPLE)
        TRY(describe_newcomer(session, record));
    return session->outlet.record(session->outlet.context, record);
}

/* Also forgets the processes that have left, since their IDs can come back. */
static struct error *describe_new_processes(struct session *session)
{
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    target_list_processes(session->options.target, &pids);
    session->listing_time = seconds_now();
    MAP_DEINIT(&session->synthesizer.files); /* an inode's number can have passed to another file */
    VECTOR_EACH(pid, &pids)
        if (!MAP_FIND(&session->described, *pid, 0))
            TRY(synthesize_process(&session->synthesizer, (pid_t)*pid));
    MAP_DEINIT(&session->described);
    VECTOR_EACH(pid, &pids)
        MAP_PUT(&session->described, *pid, 0);
    return NULL;
}

static struct error *read_records(struct session *session, bool is_last)
{
    if (session->tracer)
        return tracer_flush(session->tracer, is_last);
    VECTOR_EACH(cpu, &session->samplers.cpus)
        TRY(ring_drain(&cpu->ring, &session->inlet));
    return NULL;
}

static struct error *read_round(struct session *session, bool is_last)
{
    TRY(read_records(session, is_last));
    if (session->off_cpu)
        TRY(off_cpu_flush(session->off_cpu, is_last, &session->inlet));
    /* The kernel says nothing when a running process is moved into a cgroup. */
    if (session->options.target->kind == TARGET_CGROUP &&
        (!session->options.is_continuous || seconds_now() > session->listing_time + listing_seconds))
        TRY(describe_new_processes(session));
    return session->outlet.round(session->outlet.context);
}

struct session *session_create(const struct session_options *options)
{
    struct session *session = NEW(struct session);
    session->options = *options;
    session->signals.descriptor = -1;
    session->targets_command = options->target->kind == TARGET_COMMAND;
    session->inlet = (struct record_sink){.context = session, .record = pass_record};
    return session;
}

static struct error *release_command(struct session *session)
{
    struct error *error = launch_release(&session->launch);
    session->summary.exec_error = session->launch.exec_error;
    session->command_runs = !error;
    return error;
}

static struct error *create_tracer(struct session *session)
{
    struct tracer_setup setup = {
        .options = session->options.tracing,
        .target = session->options.target,
        .command = session->launch.command.pid,
        .call_chains = session->options.call_chains,
        .stacks = session->stacks,
        .samplers = &session->samplers,
        .sink = &session->inlet,
        .summary = &session->summary.tracing,
        .paused = session->off_cpu ? off_cpu_note_pause : NULL,
        .context = session->off_cpu,
    };
    return tracer_create(&setup, &session->tracer);
}

static void find_kernel(const struct session *session, kernel_maps *maps)
{
    bool samples_kernel = false;
    VECTOR_EACH(event, &session->samplers.events)
        samples_kernel |= !event->attr.exclude_kernel;
    if (samples_kernel)
        warnings_add(session->options.warnings, kernel_maps_read(maps, "", true));
}

/* Room for about a second of samples that hold the top of their stack. */
static size_t ring_for_stack_tops(const struct event_plan *plan)
{
    uint64_t bytes = 0;
    VECTOR_EACH(event, &plan->events)
        if (event->attr.sample_stack_user)
            bytes +=
                (event->attr.freq ? event->attr.sample_freq : GUESSED_FREQUENCY) * 2 * event->attr.sample_stack_user;
    return MIN_OF(MAX_OF(bytes, (uint64_t)SMALL_RING_BYTES), (uint64_t)SMALL_TIMER_STACK_RING_BYTES);
}

static size_t largest_ring(const struct session_options *options)
{
    if (!options->is_continuous)
        return SIZE_MAX;
    if (!options->call_chains)
        return ring_for_stack_tops(options->plan);
    return options->plan->source == SOURCE_SOFTWARE ? SMALL_STACK_RING_BYTES : SMALL_TIMER_STACK_RING_BYTES;
}

/* Only the first call does anything. */
static struct error *start_clock_and_command(struct session *session)
{
    if (session->start_time > 0)
        return NULL;
    session->start_time = seconds_now();
    return session->options.command ? release_command(session) : NULL;
}

static struct error *open_events(struct session *session)
{
    const struct session_options *options = &session->options;
    struct samplers *samplers = &session->samplers;
    session->stacks = options->call_chains ? stack_sink_create(options->sink, &session->summary.stacks) : NULL;
    session->outlet = session->stacks ? stack_sink_inlet(session->stacks) : options->sink;
    if (options->plan->events.count)
        TRY(samplers_init(samplers, options->plan, options->target, session->launch.command.pid, largest_ring(options),
                          options->warnings));
    /* Before the events are on, since it takes long enough for a ring to fill. */
    CLEANUP(kernel_maps_deinit) kernel_maps kernel = {0};
    find_kernel(session, &kernel);
    if (options->off_cpu)
        TRY(off_cpu_create(options->plan, options->target, session->launch.command.pid, options->warnings,
                           &session->off_cpu));
    if (options->plan->source == SOURCE_SOFTWARE)
        TRY(create_tracer(session));
    if (!options->is_continuous)
        session->meter = usage_meter_start(options->target, session->launch.command.pid, options->plan);
    if (options->target->kind != TARGET_COMMAND)
        TRY(samplers_switch(samplers, true));
    TRY(start_clock_and_command(session));
    size_t count = samplers->events.count;
    const struct live_event *events = session->tracer ? tracer_events(session->tracer, &count) : samplers->events.items;
    if (session->off_cpu)
        events = off_cpu_add_event(session->off_cpu, events, &count);
    TRY(session->outlet.begin(session->outlet.context, events, count));
    session->synthesizer = (struct synthesizer){.sink = &session->inlet, .event = events};
    VECTOR_EACH(map, &kernel)
        TRY(synthesize_kernel_map(&session->synthesizer, map));
    /* With the events already on, no mapping can fall between what /proc shows and what the kernel reports. */
    TRY(describe_new_processes(session));
    session->is_attached = true;
    return session->outlet.round(session->outlet.context);
}

static void close_events(struct session *session)
{
    tracer_destroy(session->tracer);
    off_cpu_destroy(session->off_cpu);
    stack_sink_destroy(session->stacks);
    samplers_deinit(&session->samplers);
    synthesizer_deinit(&session->synthesizer);
    MAP_DEINIT(&session->described);
    MAP_DEINIT(&session->summary.tracing.endings);
    session->tracer = NULL;
    session->off_cpu = NULL;
    session->stacks = NULL;
    session->samplers = (struct samplers){0};
    session->is_attached = false;
}

struct error *session_start(struct session *session)
{
    const struct session_options *options = &session->options;
    TRY(signal_watch_init(&session->signals, options->is_continuous));
    /* First, so that the command does not inherit the descriptor limit that the samplers raise. */
    if (options->command)
        TRY(launch_init(&session->launch, options->command, &session->signals));
    return open_events(session);
}

struct error *session_attach(struct session *session, const struct event_plan *plan, const struct target *target,
                             const struct tracer_options *tracing)
{
    session->options.plan = plan;
    session->options.target = target;
    session->options.tracing = *tracing;
    session->summary.tally = (struct record_tally){0};
    session->summary.tracing = (struct tracer_summary){0};
    struct error *error = open_events(session);
    if (error)
        close_events(session);
    return error;
}

bool session_take_user_signal(struct session *session)
{
    bool saw = session->signals.saw_user_signal;
    session->signals.saw_user_signal = false;
    return saw;
}

bool session_is_attached(const struct session *session)
{
    return session->is_attached;
}

static double seconds_left(const struct session *session)
{
    return session->options.duration > 0 ? session->start_time + session->options.duration - seconds_now() : HUGE_VAL;
}

static enum session_end wait_for_round(struct session *session, double most_seconds)
{
    struct session_summary *summary = &session->summary;
    double round = fmin(most_seconds, session->options.is_continuous ? continuous_round_seconds : round_seconds);
    int milliseconds = (int)ceil(1000 * fmax(0, fmin(seconds_left(session), round)));
    int signals = session->signals.descriptor;
    bool target_lives = session->tracer
                            ? tracer_run(session->tracer, signals, milliseconds)
                            : samplers_wait(&session->samplers, signals, (uint64_t)milliseconds * 1000000).target_lives;
    summary->signal = signal_watch_take(&session->signals);
    bool command_ended = session->options.command && launch_has_ended(&session->launch);
    /* Ctrl-C may have come just now and killed the command, which has then not failed. */
    if (command_ended && !summary->signal)
        summary->signal = signal_watch_take(&session->signals);
    if (summary->signal)
        return END_SIGNAL;
    if (command_ended) {
        summary->command_status = session->launch.status;
        return END_COMMAND_EXITED;
    }
    if (!target_lives && session->is_attached && !session->targets_command &&
        session->options.target->kind == TARGET_PROCESSES)
        return END_TARGET_EXITED;
    return seconds_left(session) <= 0 ? END_DURATION : END_NOT_REACHED;
}

/* The kernel reports a loss only with the next record that fits, and after the last loss there may be none. */
static struct error *report_last_losses(struct session *session)
{
    uint64_t lost = samplers_count_lost(&session->samplers) + off_cpu_count_lost(session->off_cpu);
    uint64_t reported = session->summary.tally.lost_in_rings;
    return lost > reported ? synthesize_loss(&session->synthesizer, lost - reported) : NULL;
}

static struct error *read_last_records(struct session *session)
{
    session->is_attached = false;
    TRY(samplers_switch(&session->samplers, false));
    session->summary.seconds = seconds_now() - session->start_time;
    TRY(read_round(session, true));
    if (session->meter)
        session->summary.usage = usage_meter_finish(session->meter, !session->launch.command.pid);
    TRY(report_last_losses(session));
    return session->outlet.round(session->outlet.context);
}

struct error *session_step(struct session *session, double most_seconds)
{
    session->summary.end = wait_for_round(session, most_seconds);
    if (!session->is_attached)
        return NULL;
    return session->summary.end == END_NOT_REACHED ? read_round(session, false) : read_last_records(session);
}

struct error *session_run(struct session *session)
{
    while (session->summary.end == END_NOT_REACHED)
        TRY(session_step(session, HUGE_VAL));
    return NULL;
}

struct error *session_detach(struct session *session)
{
    struct error *error = session->is_attached ? read_last_records(session) : NULL;
    close_events(session);
    return error;
}

const struct session_summary *session_summary(const struct session *session)
{
    return &session->summary;
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    close_events(session);
    usage_meter_destroy(session->meter);
    if (session->command_runs)
        launch_end(&session->launch, session->summary.signal, &session->signals);
    launch_deinit(&session->launch);
    signal_watch_deinit(&session->signals);
    free(session);
}
