#include "collect/events/probe.h"

#include "collect/events/branch_hardware.h"
#include "collect/events/candidates.h"
#include "collect/events/open.h"
#include "collect/events/refusal.h"
#include "collect/events/trial.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A filter may kill the caller instead of failing the call, as systemd's do, so a child goes first. */
static bool opening_is_fatal(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0);
        _exit(0);
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}

static int probe_kernel(const struct machine *machine, const event_group *group)
{
    return machine->has_seccomp_filter && opening_is_fatal() ? REFUSED_BY_DEATH : event_group_try(group);
}

struct chooser {
    const struct machine *machine;
    struct kernel_probes probes;
    bool makes_trials;
    VECTOR(const struct planned_event *) silent; /* a failed trial takes long, so none is repeated */
};

static void chooser_deinit(struct chooser *chooser)
{
    VECTOR_DEINIT(&chooser->silent);
}

static bool is_known_silent(const struct chooser *chooser, const struct perf_event_attr *attr)
{
    VECTOR_EACH(event, &chooser->silent) {
        const struct perf_event_attr *known = &(*event)->attr;
        if (known->type == attr->type && known->config == attr->config && known->precise_ip == attr->precise_ip)
            return true;
    }
    return false;
}

/* Of a plan of our own, which has perhaps a branch event and then one for time, each once for every kind of core. */
static const struct planned_event *find_silent(struct chooser *chooser, const struct event_plan *plan)
{
    const struct planned_event *first = plan->events.items, *end = first + plan->events.count;
    for (const struct planned_event *next = first; first != end; first = next) {
        while (next != end && next->attr.branch_sample_type == first->attr.branch_sample_type)
            next++;
        if (is_known_silent(chooser, &first->attr))
            return first;
        if (first->attr.type != PERF_TYPE_SOFTWARE && !chooser->probes.fires(first, (size_t)(next - first))) {
            VECTOR_PUSH(&chooser->silent, first);
            return first;
        }
    }
    return NULL;
}

/* The first event that does not work, or NULL. */
static const struct planned_event *find_refused(struct chooser *chooser, const struct event_plan *plan, int *code)
{
    VECTOR_EACH(event, &plan->events) {
        AUTO_VECTOR event_group group = group_up_to(plan, event);
        if ((*code = chooser->probes.open(chooser->machine, &group)))
            return event;
    }
    *code = REFUSED_BY_SILENCE;
    return chooser->makes_trials ? find_silent(chooser, plan) : NULL;
}

struct error *event_plan_choose(const struct machine *machine, struct kernel_probes probes,
                                const struct event_request *request, struct event_plan *plan, struct warnings *warnings)
{
    *plan = (struct event_plan){0};
    CLEANUP(plan_candidates_deinit) struct plan_candidates candidates;
    TRY(plan_candidates_list(machine, request, &candidates, warnings));

    /* What the user has chosen may be rare, or never happen in the trial's loop. */
    CLEANUP(chooser_deinit)
    struct chooser chooser = {machine, probes, .makes_trials = !request->events.count && !request->branch_filter};
    bool is_auto = request->source == CHOOSE_AUTO && !request->events.count;
    const char *no_branches = is_auto ? branch_hardware_absence(machine) : NULL, *no_cycles = NULL;
    for (struct event_plan *candidate = candidates.plans.items;; candidate++) {
        int code = 0;
        const struct planned_event *refused = find_refused(&chooser, candidate, &code);
        if (!refused) {
            *plan = *candidate;
            *candidate = (struct event_plan){0};
            break;
        }
        /* The last candidate asks the least, so its refusal names the real obstacle. */
        if (candidate == VECTOR_LAST(&candidates.plans))
            return refusal_explain(machine, refused, SCOPE_OWN_PROCESS, code);
        if (is_auto && candidate->source == SOURCE_HARDWARE)
            no_branches = refusal_cause(machine, refused, SCOPE_OWN_PROCESS, code);
        else if (candidate->source == SOURCE_TIMER && code == REFUSED_BY_SILENCE && !refused->attr.precise_ip)
            no_cycles = refusal_cause(machine, refused, SCOPE_OWN_PROCESS, code);
    }
    if (plan->source != SOURCE_HARDWARE && (no_branches || no_cycles))
        snprintf(plan->passed_over, sizeof plan->passed_over, "%s%s%s", no_branches ? no_branches : "",
                 no_branches && no_cycles ? "; " : "", no_cycles ? no_cycles : "");
    return NULL;
}

struct error *event_plan_find(const struct event_request *request, struct event_plan *plan, struct warnings *warnings)
{
    CLEANUP(machine_deinit) struct machine machine;
    machine_read("", &machine);
    return event_plan_choose(&machine, (struct kernel_probes){probe_kernel, trial_fires}, request, plan, warnings);
}

void event_plan_deinit(struct event_plan *plan)
{
    VECTOR_DEINIT(&plan->events);
}
