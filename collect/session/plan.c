#include "collect/session/plan.h"

#include "collect/user_state.h"

#include <stdio.h>
#include <string.h>

/* An option that sets what the kernel samples, which the software source decides for itself. Or NULL. */
static const char *recorder_sampling_option(const struct event_request *request)
{
    return request->events.count     ? "-e"
           : request->frequency      ? "-F"
           : request->period         ? "-c"
           : request->branch_filter  ? "-j"
           : request->data_addresses ? "-d"
           : request->stack_kib      ? "--stack-size"
                                     : NULL;
}

static struct error *check_software_usage(const struct recorder_settings *settings)
{
    enum source_choice source = settings->events.source;
    if (settings->force_stops && (source == CHOOSE_HARDWARE || source == CHOOSE_TIMER))
        return error_new("--force-stops cannot be used with --source %s",
                         source == CHOOSE_TIMER ? "timer" : "hardware");
    if (source != CHOOSE_SOFTWARE && !settings->force_stops)
        return NULL;
    const char *asked = source == CHOOSE_SOFTWARE ? "--source software" : "--force-stops";
    if (settings->target.all_cpus || settings->target.cpus)
        return error_new("%s cannot be used with -a or -C", asked);
    if (recorder_sampling_option(&settings->events))
        return error_detail(error_new("%s cannot be used with %s", asked, recorder_sampling_option(&settings->events)),
                            "The software source traces all taken branches, as often as --overhead allows.");
    if (source == CHOOSE_AUTO && target_request_kind(&settings->target) != TARGET_COMMAND)
        return error_new("--force-stops needs --source software to pause a running process");
    return NULL;
}

struct error *recorder_check(const struct recorder_settings *settings, string_list command)
{
    enum target_kind kind = target_request_kind(&settings->target);
    if (kind == TARGET_COMMAND && !command.count)
        return error_detail(error_new("there is nothing to record"),
                            "Give a command after --, or one of -p, -a, -C and --cgroup.");
    if (settings->events.stack_kib && !settings->events.call_chains && !settings->off_cpu)
        return error_new("--stack-size needs -g");
    TRY(check_software_usage(settings));
    TRY(target_request_check(&settings->target));
    return event_request_check(&settings->events);
}

struct tracer_options recorder_tracing(const struct recorder_settings *settings)
{
    return (struct tracer_options){
        .overhead = settings->overhead, .max_pause = settings->max_pause / 1000, .force_stops = settings->force_stops};
}

static struct error *plan_software(const struct recorder_settings *settings, const struct target *target,
                                   struct event_plan *plan)
{
    struct tracer_options options = recorder_tracing(settings);
    TRY(tracer_plan(&options, settings->events.call_chains, plan));
    VECTOR_EACH(pid, &target->pids)
        TRY(tracer_check_process((pid_t)*pid));
    return NULL;
}

static void add_reason(struct event_plan *plan, const char *reason)
{
    size_t used = strlen(plan->passed_over);
    snprintf(plan->passed_over + used, sizeof plan->passed_over - used, "%s%.200s", used ? "; " : "", reason);
}

/* For auto, the software source stands between the two that the kernel has. */
static struct error *choose_plan(const struct recorder_settings *settings, const struct target *target,
                                 struct event_plan *plan, struct warnings *warnings)
{
    struct event_request with_stacks = settings->events;
    with_stacks.copies_stacks = with_stacks.call_chains;
    const struct event_request *request = &with_stacks;
    struct event_plan software;
    if (request->source == CHOOSE_SOFTWARE)
        return plan_software(settings, target, plan);
    struct error *error = event_plan_find(request, plan, warnings);
    if (request->source != CHOOSE_AUTO || recorder_sampling_option(request) ||
        (request->any_branches && !settings->force_stops) || (!error && plan->source == SOURCE_HARDWARE))
        return error;
    if (target->kind != TARGET_COMMAND) {
        if (target->kind != TARGET_CPUS && !settings->target.cpus)
            add_reason(plan, "--source software would give branch stacks, by pausing the target briefly");
        return error;
    }
    struct error *refusal = plan_software(settings, target, &software);
    if (refusal) {
        add_reason(plan, refusal->message);
        if (error && !settings->force_stops)
            error_detail(error, "--force-stops records without perf events, but can cut system calls short.");
        error_destroy(refusal);
        return error;
    }
    error_destroy(error);
    add_reason(&software, plan->passed_over);
    event_plan_deinit(plan);
    *plan = software;
    return NULL;
}

struct error *recorder_plan(const struct recorder_settings *settings, const struct target *target,
                            struct event_plan *plan, struct warnings *warnings)
{
    TRY(choose_plan(settings, target, plan, warnings));
    if (settings->for_contexts && plan->source == SOURCE_TIMER)
        return error_detail(error_new("--context needs branch stacks, and this recording would have none"), "%s",
                            *plan->passed_over ? plan->passed_over : "Try --source software.");
    return NULL;
}

/* Callers must not cost the precision that -e asks for, nor come from frame pointers, which may be missing. */
static bool can_take_callers(const struct event_plan *plan, const struct event_plan *with_callers)
{
    VECTOR_EACH(event, &plan->events)
        if (user_state_comes_late(&event->attr))
            return false;
    VECTOR_EACH(event, &with_callers->events)
        if (event->attr.type != PERF_TYPE_SOFTWARE && !event->attr.sample_stack_user)
            return false;
    return true;
}

static bool plan_top_of_stack(struct event_request request, bool call_chains, struct event_plan *plan)
{
    if (request.call_chains || plan->source != SOURCE_TIMER)
        return false;
    request.call_chains = call_chains;
    request.copies_stacks = true;
    request.stack_kib = 1; /* a few frames, at a cost that allows the usual rate */
    struct event_plan with_callers = {0};
    CLEANUP(warnings_deinit) struct warnings repeated = {0};
    struct error *error = event_plan_find(&request, &with_callers, &repeated);
    if (error || with_callers.source != SOURCE_TIMER ||
        (request.events.count && !can_take_callers(plan, &with_callers))) {
        error_destroy(error);
        event_plan_deinit(&with_callers);
        return false;
    }
    memcpy(with_callers.passed_over, plan->passed_over, sizeof plan->passed_over);
    event_plan_deinit(plan);
    *plan = with_callers;
    return true;
}

bool recorder_plan_callers(const struct recorder_settings *settings, const struct target *target,
                           struct event_plan *plan)
{
    return settings->wants_callers && (target->kind == TARGET_COMMAND || target->kind == TARGET_PROCESSES) &&
           plan_top_of_stack(settings->events, true, plan);
}

void recorder_plan_stack_tops(const struct recorder_settings *settings, struct event_plan *plan)
{
    plan_top_of_stack(settings->events, false, plan);
}
