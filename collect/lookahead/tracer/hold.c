#include "collect/lookahead/tracer/hold.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/lookahead/tracer/thread_status.h"
#include "collect/lookahead/tracer/trace.h"

#include <errno.h>

enum {
    /* The time slice must have this much left for a stop, since the thread must not run before it is interrupted. */
    STOPPING_TIME = 200000,
    MOST_LANES_TO_ASK = 8,
};

/* A trace that has come this far is not worth a stop and a second run. */
static const double ENOUGH_COVERED = 0.9;

static void take_sampled_registers(struct cpu_state *cpu, const struct tick *tick)
{
    cpu_state_forget_unsampled(cpu);
    cpu->rip = tick->registers.registers[unwind_x86_64.program_counter];
    cpu->flags = (uint32_t)tick->flags;
    for (size_t number = 0; number < COUNT_OF(gpr_by_dwarf_number); number++)
        cpu->gprs[gpr_by_dwarf_number[number]] = tick->registers.registers[number];
}

/* A few rings are quicker to ask than /proc. */
static bool may_have_run_elsewhere(const struct lane *lane, const struct sample_origin *origin)
{
    bool may = lane->crew->lanes.count > MOST_LANES_TO_ASK;
    VECTOR_EACH(other, &lane->crew->lanes)
        may = may || (*other != lane && lane_may_have_run(*other, origin->tid, origin->time));
    return may;
}

/* It has not run since the tick. Before a stop, it must not even be on its way to another CPU. */
static bool is_still_held(struct lane *lane, const struct sample_origin *origin, bool is_for_stop)
{
    if ((is_for_stop || may_have_run_elsewhere(lane, origin)) && thread_cpu(origin->pid, origin->tid) != (int)lane->cpu)
        return false;
    HOLD_LOCK(&lane->lock);
    error_destroy(lane_read(lane));
    return lane->watched == origin->tid;
}

static bool lacks_registers(const struct trace *trace)
{
    return trace && trace->covered < ENOUGH_COVERED &&
           (trace->reason == TRACE_UNKNOWN_BRANCH || trace->reason == TRACE_UNKNOWN_STORE);
}

/* Returns when it let the thread go, which may then take the CPU at once, less its wait for a turn. */
static uint64_t trace_in_stop(struct crew *crew, struct workbench *bench, struct trace_limits limits,
                              struct finding *finding)
{
    struct stop stop;
    uint64_t time = nanoseconds_now();
    if (stop_begin(&stop, finding->origin.pid, finding->origin.tid) != STOP_DONE)
        return time;
    finding->stop_time = time;
    /* A thread stops only at its next turn on a CPU. Its wait behind other threads is no pause of ours. */
    uint64_t waited = nanoseconds_now() - time, queued = waited > STOPPING_TIME ? waited - STOPPING_TIME : 0;
    limits.deadline += queued;
    struct cpu_state *cpu = &bench->emulator->cpu;
    if (cpu_state_read(cpu, stop.tid)) {
        roster_set_fs_base(&crew->roster, stop.tid, cpu->gprs[GPR_FS_BASE]);
        trace_thread(bench, 0, limits, finding);
    }
    time = nanoseconds_now();
    stop_end(&stop);
    return time - queued;
}

static bool is_refused(const struct finding *finding)
{
    if (!finding->trace || finding->trace->reason != TRACE_FAULT)
        return false;
    int code = thread_try_reading(finding->origin.tid);
    return code == EPERM || code == EACCES;
}

uint64_t hold_and_trace(struct crew *crew, struct lane *lane, uint64_t slice_end, struct tick *tick)
{
    struct finding *finding = &tick->finding;
    const struct sample_origin *origin = &finding->origin;
    struct workbench *bench = workbench_take(&crew->workbenches);
    if (!bench) {
        finding->cause = UNTRACED_MISSED;
        return 0;
    }
    struct trace_limits limits = trace_limits_for(&crew->options, origin->time, budget_random(&crew->budget));
    take_sampled_registers(&bench->emulator->cpu, tick);
    uint64_t fs_guess = roster_find(&crew->roster, origin->tid).fs_base;
    trace_thread(bench, fs_guess, limits, finding);
    const struct cpu_state *cpu = &bench->emulator->cpu;
    if (!(cpu->unknown_gprs >> GPR_FS_BASE & 1) && cpu->gprs[GPR_FS_BASE] != fs_guess)
        roster_set_fs_base(&crew->roster, origin->tid, cpu->gprs[GPR_FS_BASE]);

    bool may_stop = crew->may_use_ptrace && lacks_registers(finding->trace) &&
                    thread_stops_unnoticed(origin->pid, origin->tid) && stop_gate_enter(&crew->gate);
    uint64_t release = 0;
    if (is_refused(finding))
        finding_drop_trace(finding, UNTRACED_REFUSED);
    else if (!is_still_held(lane, origin, may_stop))
        finding_drop_trace(finding, UNTRACED_MISSED);
    else if (may_stop && nanoseconds_now() + STOPPING_TIME < MIN_OF(slice_end, limits.deadline))
        release = trace_in_stop(crew, bench, limits, finding);
    if (may_stop)
        stop_gate_leave(&crew->gate);
    workbench_give_back(&crew->workbenches, bench);
    return release ? release : nanoseconds_now();
}
