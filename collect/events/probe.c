#include "collect/events/probe.h"

#include "collect/events/branch_hardware.h"
#include "collect/events/candidates.h"
#include "collect/events/refusal.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int event_open(struct perf_event_attr attr, int subject, int cpu, unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, &attr, subject, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

int event_open_on_self(struct perf_event_attr attr)
{
    attr.disabled = 1;
    return event_open(attr, 0, -1, 0);
}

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

static int probe_kernel(const struct machine *machine, const struct planned_event *event)
{
    if (machine->has_seccomp_filter && opening_is_fatal())
        return REFUSED_BY_DEATH;
    AUTO_CLOSE int descriptor = event_open_on_self(event->attr);
    return descriptor < 0 ? errno : 0;
}

/* The first event that does not open, or NULL. */
static const struct planned_event *find_refused(const struct machine *machine, event_probe *probe,
                                                const struct event_plan *plan, int *code)
{
    VECTOR_EACH(event, &plan->events) {
        if ((*code = probe(machine, event)))
            return event;
    }
    return NULL;
}

struct error *event_plan_choose(const struct machine *machine, event_probe *probe, const struct event_request *request,
                                struct event_plan *plan, struct warnings *warnings)
{
    *plan = (struct event_plan){0};
    CLEANUP(plan_candidates_deinit) struct plan_candidates candidates;
    TRY(plan_candidates_list(machine, request, &candidates, warnings));

    const char *no_branches = branch_hardware_absence(machine);
    for (struct event_plan *candidate = candidates.plans.items;; candidate++) {
        int code = 0;
        const struct planned_event *refused = find_refused(machine, probe, candidate, &code);
        if (!refused) {
            *plan = *candidate;
            *candidate = (struct event_plan){0};
            break;
        }
        /* The last candidate asks the least, so its refusal names the real obstacle. */
        if (candidate == VECTOR_LAST(&candidates.plans))
            return refusal_explain(machine, refused, SCOPE_OWN_PROCESS, code);
        if (candidate->source == SOURCE_HARDWARE)
            no_branches = refusal_cause(machine, refused, SCOPE_OWN_PROCESS, code);
    }
    if (request->source == CHOOSE_AUTO && !request->events.count && plan->source != SOURCE_HARDWARE && no_branches)
        snprintf(plan->passed_over, sizeof plan->passed_over, "%s", no_branches);
    return NULL;
}

struct error *event_plan_find(const struct event_request *request, struct event_plan *plan, struct warnings *warnings)
{
    CLEANUP(machine_deinit) struct machine machine;
    machine_read("", &machine);
    return event_plan_choose(&machine, probe_kernel, request, plan, warnings);
}

void event_plan_deinit(struct event_plan *plan)
{
    VECTOR_DEINIT(&plan->events);
}
