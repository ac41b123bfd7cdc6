#include "collect/lookahead/tracer/forced_stop.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/lookahead/tracer/thread_status.h"
#include "collect/lookahead/tracer/trace.h"

#include <errno.h>

enum {
    PATIENCE_SECONDS = 1
};

struct forced_stop {
    struct crew *crew;
    struct workbench *bench;
    struct finding *finding;
};

static void *run_stop(void *context)
{
    const struct forced_stop *job = context;
    struct finding *finding = job->finding;
    crew_ask_for_priority(HOLD_TIME_SLICE);
    struct stop stop;
    enum stop_outcome outcome = stop_begin(&stop, finding->origin.pid, finding->origin.tid);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    /* A thread that is exiting refuses too. */
    if (outcome == STOP_REFUSED && thread_try_reading(stop.tid) != ESRCH)
        finding->cause = UNTRACED_REFUSED;
    if (outcome != STOP_DONE)
        return NULL;
    finding->stop_time = finding->origin.time = nanoseconds_now();
    errno = 0;
    if (cpu_state_read(&job->bench->emulator->cpu, stop.tid))
        trace_thread(job->bench, 0,
                     trace_limits_for(&job->crew->options, finding->stop_time, budget_random(&job->crew->budget)),
                     finding);
    else if (errno != ESRCH)
        finding->cause = UNTRACED_FOREIGN;
    stop_end(&stop);
    finding->pause = nanoseconds_now() - finding->stop_time;
    return NULL;
}

/* On a thread of its own, whose end lets go of a target that does not stop. ptrace has no other way to do that. */
void force_stop_and_trace(struct crew *crew, struct finding *finding)
{
    if (thread_cpu(finding->origin.pid, finding->origin.tid) < 0)
        return;
    if (thread_needs_no_tracer(finding->origin.tid)) {
        finding->cause = UNTRACED_REFUSED;
        return;
    }
    struct forced_stop job = {crew, workbench_take(&crew->workbenches), finding};
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += PATIENCE_SECONDS;
    struct thread thread;
    if (thread_start_without_signals(&thread, run_stop, &job) == 0 &&
        pthread_timedjoin_np(thread.handle, NULL, &limit) != 0) {
        pthread_cancel(thread.handle);
        thread_join(&thread);
    }
    workbench_give_back(&crew->workbenches, job.bench);
    __atomic_fetch_add(&crew->charged_own_time, finding->pause, __ATOMIC_RELAXED);
}
