#include "collect/lookahead/tracer/crew.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/lookahead/tracer/permission.h"
#include "collect/lookahead/tracer/tuning.h"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void crew_init(struct crew *crew, const struct tracer_setup *setup)
{
    const struct samplers *samplers = setup->samplers;
    const struct perf_event_attr *ticks = samplers->events.count ? &samplers->events.items[0].attr : NULL;
    *crew = (struct crew){.options = setup->options,
                          .tick_period = ticks ? ticks->sample_period : tuning_tick_period(&setup->options, false),
                          .has_young_threads = ticks && ticks->inherit,
                          .may_use_ptrace = permission_allows_ptrace(),
                          .round_time = nanoseconds_now(),
                          .dismissal = eventfd(0, EFD_CLOEXEC)};
    budget_init(&crew->budget, tuning_budget(&setup->options), crew->tick_period, setup->call_chains);
    roster_init(&crew->roster);
    workbench_pool_init(&crew->workbenches, setup->options.most_holds, setup->call_chains);
    stop_gate_init(&crew->gate);
}

struct error *crew_start_thread(struct thread *thread, void *(*run)(void *), void *context)
{
    int code = thread_start_without_signals(thread, run, context);
    return code ? error_detail(error_from_errno(code, "cannot start the threads that the software source needs"),
                               "It takes one for each CPU. Raise the limit on tasks, or use --source timer.")
                : NULL;
}

/* Since Linux 6.12 a short time slice lets a waking thread in sooner, and needs no privilege. */
bool crew_ask_for_priority(uint64_t slice)
{
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0)
        return true;
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {.size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .slice = slice};
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    prctl(PR_SET_TIMERSLACK, 1);
    return false;
}

bool crew_is_stalled(const struct crew *crew)
{
    return __atomic_load_n(&crew->round_time, __ATOMIC_RELAXED) + LONGEST_ROUND < nanoseconds_now();
}

void crew_deinit(struct crew *crew)
{
    VECTOR_DEINIT(&crew->lanes);
    close_descriptor_at(&crew->dismissal);
    stop_gate_deinit(&crew->gate);
    workbench_pool_deinit(&crew->workbenches);
    roster_deinit(&crew->roster);
    budget_deinit(&crew->budget);
}
