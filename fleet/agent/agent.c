#include "fleet/agent/agent.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "fleet/agent/follower.h"
#include "fleet/agent/gatherer.h"
#include "fleet/agent/opener.h"
#include "fleet/agent/rates.h"
#include "fleet/agent/startup_pages.h"
#include "fleet/store/keys.h"

#include <malloc.h>
#include <math.h>
#include <sys/sysinfo.h>
#include <time.h>

static const double look_seconds = 1, health_seconds = 10, retry_seconds = 5;
static const double most_upload_delay = 60, last_upload_seconds = 10, most_overhead = 90;
/* An attachment keeps the unwind tables of every build that it has seen. */
static const double most_unwinding_seconds = 3600;

enum {
    MOST_HOLDS = 3, /* their caches can grow to 9 MB each */
    /* A tick that finds no cache free is put off, so one does for all CPUs whose budgets add up to this. */
    PERCENT_FOR_EACH_HOLD = 16,
    /* glibc's default, which it would raise after the first window. Growing tables would then leave holes in the heap.
     */
    LEAST_MAPPED_BLOCK = 128 << 10,
};

struct agent {
    struct agent_options options;
    struct session *session;
    struct uploader *uploader;
    struct gatherer gatherer;
    struct follower follower;
    struct pod_list pods;
    struct target later_target; /* what is attached to after the first time; borrows the cgroup */
    struct event_plan later_plan;
    struct steering steering;
    struct tracer_options tracing, dense_tracing;
    struct agent_health health, written_health;
    uint64_t window_start; /* nanoseconds since 1970 */
    bool has_started, cannot_read_pods, cannot_write_health, cannot_attach, cannot_place, cannot_trace;
    /* By seconds_now(). The last two are 0 if nothing is due. */
    double attach_time, window_opening, window_end, next_look, next_health, dense_end, next_attach;
};

#define NOTE(agent, ...) VECTOR_PUSH((agent)->options.notes, string_format(__VA_ARGS__))

/* Tells of a trouble when it begins, and not for as long as it lasts. */
static void warn_once(struct agent *agent, bool *is_lasting, struct error *error)
{
    bool is_new = error && !*is_lasting;
    *is_lasting = error;
    if (is_new)
        warnings_add(agent->options.session.warnings, error);
    else
        error_destroy(error);
}

static bool offer_binary(void *context, struct offered_binary binary)
{
    return uploader_add_binary(context, binary);
}

static bool admits_process(void *context, pid_t pid)
{
    return members_group_of(context, pid) != NO_GROUP;
}

static size_t holds_for(double overhead)
{
    return (size_t)fmin(ceil((double)get_nprocs() * overhead / (double)PERCENT_FOR_EACH_HOLD), MOST_HOLDS);
}

struct agent *agent_create(const struct agent_options *options)
{
    struct agent *agent = NEW(struct agent);
    agent->options = *options;
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BLOCK);
    struct session_options session = options->session;
    agent->uploader =
        uploader_create(options->store, options->spool, fmin(fmax(options->window, 1), most_upload_delay));
    bool is_tree = session.target->kind == TARGET_CGROUP || session.target->kind == TARGET_CPUS;
    agent->gatherer = (struct gatherer){
        .members = {.common = options->labels,
                    .proc = is_tree ? "/proc" : NULL,
                    .pods = options->pods_path ? &agent->pods : NULL},
        .files = {.rules = options->uploads,
                  .offer = offer_binary,
                  .context = agent->uploader,
                  .warnings = session.warnings},
        .window = {.keeps_call_stacks = session.call_chains, .keeps_paths = options->keeps_paths},
    };
    session.is_continuous = true;
    session.tracing.most_holds = holds_for(session.tracing.overhead);
    session.tracing.admits = options->pods_path ? admits_process : NULL;
    session.tracing.context = &agent->gatherer.members;
    session.sink = gatherer_sink(&agent->gatherer);
    agent->session = session_create(&session);

    agent->tracing = agent->dense_tracing = session.tracing;
    agent->dense_tracing.overhead = fmin(session.tracing.overhead * (double)AGENT_DENSE_FACTOR, most_overhead);
    agent->dense_tracing.most_holds = holds_for(agent->dense_tracing.overhead);
    agent->later_target = *session.target;
    agent->later_target.pids = (u64_vector){0};
    if (session.target->kind == TARGET_COMMAND)
        agent->later_target.kind = TARGET_PROCESSES;
    follower_init(&agent->follower, session.target);
    return agent;
}

static void open_window(struct agent *agent)
{
    agent->window_start = clock_nanoseconds(CLOCK_REALTIME);
    agent->window_opening = seconds_now();
    agent->window_end = agent->window_opening + agent->options.window;
}

static struct error *check_placement(const window_objects *objects)
{
    VECTOR_EACH(object, objects)
        if (object->unplaced > object->samples / 4)
            return error_detail(
                error_new("%s of a window's samples lie in no known mapping, so no profile can use them",
                          text_of_share(share_of(object->unplaced, object->samples)).text),
                "Reading the mappings of another user's running process takes CAP_SYS_PTRACE before Linux 6.15. Grant "
                "it, or restart the service.");
    return NULL;
}

static struct error *check_tracing(const struct tracer_summary *summary)
{
    if (!summary->sampled_time[UNTRACED_REFUSED])
        return NULL;
    return error_detail(error_new("the agent may not read some processes' memory, so they give only timer samples"),
                        "Software stacks of another user's process take CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
}

static void close_window(struct agent *agent)
{
    window_objects objects = {0};
    uint64_t start = agent->window_start;
    double opening = agent->window_opening;
    open_window(agent);
    /* If the clock was set meanwhile, its later reading is the better one. */
    uint64_t length = MIN_OF((uint64_t)((agent->window_opening - opening) * 1e9), agent->window_start);
    if (start + length > agent->window_start + SECOND_NS || start + length + SECOND_NS < agent->window_start)
        start = agent->window_start - length;
    gatherer_close_window(&agent->gatherer, MIN_OF(start, agent->window_start - 1), agent->window_start, &objects);
    warn_once(agent, &agent->cannot_place, check_placement(&objects));
    warn_once(agent, &agent->cannot_trace, check_tracing(&session_summary(agent->session)->tracing));
    agent->health.windows += objects.count;
    VECTOR_EACH(object, &objects)
        uploader_add_window(agent->uploader, object);
    VECTOR_DEINIT(&objects);
    malloc_trim(0);
}

static void report_health(struct agent *agent)
{
    struct agent_health *health = &agent->health;
    health->is_recording = agent->session && session_is_attached(agent->session);
    health->is_dense = agent->dense_end > 0;
    health->samples = agent->gatherer.samples;
    health->unplaced_samples = agent->gatherer.unplaced;
    health->lost_samples = agent->gatherer.lost;
    health->uploads = uploader_report(agent->uploader, agent->options.session.warnings);
    bool is_due = seconds_now() >= agent->next_health || memcmp(health, &agent->written_health, sizeof *health) != 0;
    if (!agent->options.health_path || !is_due)
        return;
    health->left_out_samples = agent->gatherer.left_out;
    agent->written_health = *health;
    agent->next_health = seconds_now() + health_seconds;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    health_format(health, key_label(agent->options.labels, "service"), &text);
    warn_once(agent, &agent->cannot_write_health, file_replace_quickly(agent->options.health_path, &text));
}

struct error *agent_start(struct agent *agent)
{
    const struct agent_options *options = &agent->options;
    bool has_changed;
    TRY(spool_prepare(&options->spool));
    if (options->health_path)
        TRY(file_check_writable(options->health_path));
    if (options->pods_path)
        TRY(pod_list_read(&agent->pods, options->pods_path, &has_changed, options->session.warnings));
    agent->health.start_time = (uint64_t)time(NULL);
    startup_pages_release();
    open_window(agent);
    TRY(session_start(agent->session));
    agent->has_started = true;
    agent->attach_time = seconds_now();
    TRY(uploader_start(agent->uploader));
    report_health(agent);
    return NULL;
}

/* A window holds the samples of one attachment. */
static struct error *detach(struct agent *agent)
{
    struct error *error = session_detach(agent->session);
    gatherer_drain(&agent->gatherer);
    close_window(agent);
    return error;
}

static void attach(struct agent *agent)
{
    struct target *target = &agent->later_target;
    agent->next_attach = 0;
    agent->attach_time = seconds_now();
    if (target->kind == TARGET_PROCESSES) {
        target->pids.count = 0;
        gatherer_list_living(&agent->gatherer, &target->pids);
        follower_list(&agent->follower, &target->pids);
        u64_vector_sort_unique(&target->pids);
    }
    if (target->kind == TARGET_PROCESSES ? !target->pids.count : target->cgroup && !agent->follower.cgroup_inode)
        return;
    bool is_dense = agent->dense_end > 0;
    open_window(agent);
    const struct tracer_options *tracing = is_dense ? &agent->dense_tracing : &agent->tracing;
    event_plan_deinit(&agent->later_plan);
    rates_multiply(agent->options.session.plan, tracing->overhead / agent->tracing.overhead, &agent->later_plan);
    steering_apply(&agent->steering, &agent->later_plan);
    struct error *error = session_attach(agent->session, &agent->later_plan, target, tracing);
    if (error) {
        agent->next_attach = seconds_now() + (is_dense ? 0 : retry_seconds);
        agent->dense_end = 0;
    }
    warn_once(agent, &agent->cannot_attach, error_detail(error, "The agent tries again."));
}

static void ask_to_attach(struct agent *agent)
{
    agent->next_attach = seconds_now();
}

static void follow_dense_requests(struct agent *agent)
{
    if (session_take_user_signal(agent->session)) {
        NOTE(agent, "sampling %d times as often for %d s", AGENT_DENSE_FACTOR, AGENT_DENSE_SECONDS);
        if (agent->dense_end <= 0)
            ask_to_attach(agent);
        agent->dense_end = seconds_now() + (double)AGENT_DENSE_SECONDS;
    } else if (agent->dense_end > 0 && seconds_now() >= agent->dense_end) {
        NOTE(agent, "sampling at the usual rate again");
        agent->dense_end = 0;
        ask_to_attach(agent);
    }
}

/* The kernel would not pass a new period on to the threads that have inherited an event, so it is opened again. */
static void follow_branch_rate(struct agent *agent, bool window_ends)
{
    int before = agent->steering.halvings;
    if (!steering_look(&agent->steering, &agent->gatherer.meter, seconds_now(), window_ends))
        return;
    NOTE(agent, "the target takes %s branches a second than expected; sampling them at %g times the planned period",
         agent->steering.halvings > before ? "fewer" : "more", exp2(-agent->steering.halvings));
    ask_to_attach(agent);
}

/* A new attachment describes every process again, so that the binaries of a pod that has opted in are seen. */
static void follow_pods(struct agent *agent)
{
    bool has_changed;
    struct error *error =
        pod_list_read(&agent->pods, agent->options.pods_path, &has_changed, agent->options.session.warnings);
    warn_once(agent, &agent->cannot_read_pods, error_detail(error, "The last list of pods stays in force."));
    if (has_changed)
        ask_to_attach(agent);
}

/* Returns whether there is nothing more to wait for. */
static bool follow_target(struct agent *agent)
{
    enum target_news news = follower_look(&agent->follower);
    if (news == TARGET_RESTARTED)
        NOTE(agent, "the target has restarted");
    if (news == TARGET_VANISHED)
        NOTE(agent, "cgroup %s is gone; waiting for it to come back", agent->follower.cgroup);
    if (news == TARGET_RESTARTED || news == TARGET_VANISHED)
        ask_to_attach(agent);
    return news == TARGET_ENDED && !session_is_attached(agent->session);
}

struct error *agent_step(struct agent *agent, bool *has_ended)
{
    TRY(opener_check());
    TRY(session_step(agent->session, agent->window_end - seconds_now()));
    enum session_end end = session_summary(agent->session)->end;
    *has_ended = end != END_NOT_REACHED && end != END_TARGET_EXITED;
    if (*has_ended)
        return NULL;
    if (end == END_TARGET_EXITED) {
        NOTE(agent, "the target has ended; waiting a moment for it to restart");
        TRY(detach(agent));
    }
    follow_dense_requests(agent);
    bool window_ends = seconds_now() >= agent->window_end;
    if (agent->options.steers)
        follow_branch_rate(agent, window_ends);
    if (seconds_now() >= agent->next_look) {
        agent->next_look = seconds_now() + look_seconds;
        *has_ended = follow_target(agent);
        if (agent->options.pods_path)
            follow_pods(agent);
    }
    if (agent->options.session.call_chains && seconds_now() > agent->attach_time + most_unwinding_seconds)
        ask_to_attach(agent);
    if (agent->next_attach > 0 && seconds_now() >= agent->next_attach) {
        TRY(detach(agent));
        attach(agent);
    }
    if (window_ends && seconds_now() >= agent->window_end)
        close_window(agent);
    report_health(agent);
    return NULL;
}

bool agent_finish(struct agent *agent)
{
    if (!agent->has_started)
        return true;
    warnings_add(agent->options.session.warnings, detach(agent));
    bool has_finished = uploader_finish(agent->uploader, last_upload_seconds);
    agent->dense_end = agent->next_health = 0;
    agent->health.left_out_samples = agent->gatherer.left_out;
    report_health(agent);
    return has_finished;
}

const struct agent_health *agent_health(const struct agent *agent)
{
    return &agent->health;
}

const struct session *agent_session(const struct agent *agent)
{
    return agent->session;
}

void agent_end_command(struct agent *agent)
{
    session_destroy(agent->session);
    agent->session = NULL;
}

void agent_destroy(struct agent *agent)
{
    if (!agent)
        return;
    agent_end_command(agent);
    gatherer_deinit(&agent->gatherer);
    uploader_destroy(agent->uploader);
    follower_deinit(&agent->follower);
    pod_list_deinit(&agent->pods);
    u64_vector_deinit(&agent->later_target.pids);
    event_plan_deinit(&agent->later_plan);
    free(agent);
}
