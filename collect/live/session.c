#include "collect/live/session.h"

#include "base/cursor.h"
#include "collect/live/launch.h"
#include "collect/live/off_cpu.h"
#include "collect/live/samplers.h"
#include "collect/live/synthesize.h"
#include "collect/live/usage_meter.h"

#include <math.h>

static const double round_seconds = 0.1;

struct known_process {
    uint64_t pid, unused;
};

struct session {
    struct session_options options;
    struct session_summary summary;
    struct signal_watch signals;
    struct launch launch;
    bool command_runs;
    struct samplers samplers;
    struct tracer *tracer;     /* NULL unless the source is software */
    struct stack_sink *stacks; /* NULL without call chains */
    struct record_sink inlet;  /* counts records on their way to the caller's sink */
    struct off_cpu *off_cpu;   /* or NULL */
    struct synthesizer synthesizer;
    MAP(struct known_process) described; /* processes whose mappings the sink has been told */
    double start_time;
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

static struct error *pass_record(void *context, const struct perf_event_header *record)
{
    struct session *session = context;
    record_tally_add(&session->summary.tally, record);
    if (session->off_cpu)
        off_cpu_watch(session->off_cpu, record);
    if (session->options.target->kind == TARGET_CGROUP)
        follow_cgroup_members(session, record);
    return session->options.sink.record(session->options.sink.context, record);
}

/* Also forgets the processes that have left, since their IDs can come back. */
static struct error *describe_new_processes(struct session *session)
{
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    target_list_processes(session->options.target, &pids);
    VECTOR_EACH(pid, &pids)
        if (!MAP_FIND(&session->described, *pid, 0))
            TRY(synthesize_process(&session->synthesizer, (pid_t)*pid));
    MAP_DEINIT(&session->described);
    VECTOR_EACH(pid, &pids)
        MAP_PUT(&session->described, *pid, 0);
    return NULL;
}

static struct error *read_records(struct session *session)
{
    if (session->tracer)
        return tracer_flush(session->tracer, session->summary.end != END_NOT_REACHED);
    VECTOR_EACH(cpu, &session->samplers.cpus)
        TRY(ring_drain(&cpu->ring, &session->inlet));
    return NULL;
}

static struct error *read_round(struct session *session)
{
    TRY(read_records(session));
    if (session->off_cpu)
        TRY(off_cpu_flush(session->off_cpu, session->summary.end != END_NOT_REACHED, &session->inlet));
    /* The kernel says nothing when a running process is moved into a cgroup. */
    if (session->options.target->kind == TARGET_CGROUP)
        TRY(describe_new_processes(session));
    return session->options.sink.round(session->options.sink.context);
}

struct session *session_create(const struct session_options *options)
{
    struct session *session = NEW(struct session);
    session->options = *options;
    session->signals.descriptor = -1;
    if (options->call_chains) {
        session->stacks = stack_sink_create(options->sink, &session->summary.stacks);
        session->options.sink = stack_sink_inlet(session->stacks);
    }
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

static struct tracer *create_tracer(struct session *session)
{
    return tracer_create(&(struct tracer_setup){
        .options = session->options.tracing,
        .target = session->options.target,
        .command = session->launch.command.pid,
        .call_chains = session->options.call_chains,
        .stacks = session->stacks,
        .samplers = &session->samplers,
        .sink = &session->inlet,
        .summary = &session->summary.tracing,
    });
}

static void find_kernel(const struct session *session, kernel_maps *maps)
{
    bool samples_kernel = false;
    VECTOR_EACH(event, &session->samplers.events)
        samples_kernel |= !event->attr.exclude_kernel;
    struct error *problem = samples_kernel ? kernel_maps_read(maps, "") : NULL;
    if (problem)
        warnings_add(session->options.warnings, problem);
}

struct error *session_start(struct session *session)
{
    const struct session_options *options = &session->options;
    struct samplers *samplers = &session->samplers;
    TRY(signal_watch_init(&session->signals));
    /* First, so that the command does not inherit the descriptor limit that the samplers raise. */
    if (options->command)
        TRY(launch_init(&session->launch, options->command, &session->signals));
    if (options->plan->events.count)
        TRY(samplers_init(samplers, options->plan, options->target, session->launch.command.pid, options->warnings));
    /* Before the events are on, since it takes long enough for a ring to fill. */
    CLEANUP(kernel_maps_deinit) kernel_maps kernel = {0};
    find_kernel(session, &kernel);
    if (options->off_cpu)
        TRY(off_cpu_create(options->plan, options->target, session->launch.command.pid, options->warnings,
                           &session->off_cpu));
    if (options->plan->source == SOURCE_SOFTWARE)
        session->tracer = create_tracer(session);
    session->meter = usage_meter_start(options->target, session->launch.command.pid, options->plan->events.count > 0);
    if (options->target->kind != TARGET_COMMAND)
        TRY(samplers_switch(samplers, true));
    session->start_time = seconds_now();
    if (options->command)
        TRY(release_command(session));
    size_t count = samplers->events.count;
    const struct live_event *events = session->tracer ? tracer_events(session->tracer, &count) : samplers->events.items;
    if (session->off_cpu)
        events = off_cpu_add_event(session->off_cpu, events, &count);
    TRY(options->sink.begin(options->sink.context, events, count));
    session->synthesizer = (struct synthesizer){.sink = &session->inlet, .event = events};
    VECTOR_EACH(map, &kernel)
        TRY(synthesize_kernel_map(&session->synthesizer, map));
    /* With the events already on, no mapping can fall between what /proc shows and what the kernel reports. */
    TRY(describe_new_processes(session));
    return options->sink.round(options->sink.context);
}

static double seconds_left(const struct session *session)
{
    return session->options.duration > 0 ? session->start_time + session->options.duration - seconds_now() : HUGE_VAL;
}

static enum session_end wait_for_round(struct session *session)
{
    struct session_summary *summary = &session->summary;
    int milliseconds = (int)ceil(1000 * fmax(0, fmin(seconds_left(session), round_seconds)));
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
    if (!target_lives && session->options.target->kind == TARGET_PROCESSES)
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

struct error *session_run(struct session *session)
{
    while ((session->summary.end = wait_for_round(session)) == END_NOT_REACHED)
        TRY(read_round(session));
    TRY(samplers_switch(&session->samplers, false));
    session->summary.seconds = seconds_now() - session->start_time;
    TRY(read_round(session));
    session->summary.usage = usage_meter_finish(session->meter, !session->launch.command.pid);
    TRY(report_last_losses(session));
    return session->options.sink.round(session->options.sink.context);
}

const struct session_summary *session_summary(const struct session *session)
{
    return &session->summary;
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    tracer_destroy(session->tracer);
    off_cpu_destroy(session->off_cpu);
    stack_sink_destroy(session->stacks);
    MAP_DEINIT(&session->summary.tracing.endings);
    usage_meter_destroy(session->meter);
    samplers_deinit(&session->samplers);
    if (session->command_runs)
        launch_end(&session->launch, session->summary.signal, &session->signals);
    launch_deinit(&session->launch);
    signal_watch_deinit(&session->signals);
    synthesizer_deinit(&session->synthesizer);
    MAP_DEINIT(&session->described);
    free(session);
}
