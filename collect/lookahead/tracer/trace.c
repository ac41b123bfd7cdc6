#include "collect/lookahead/tracer/trace.h"

#include "collect/lookahead/tracer/tuning.h"

static void walk_frames(struct emulator *emulator, uint64_t address, bool call_chains, struct call_chain *chain)
{
    const struct cpu_state *cpu = &emulator->cpu;
    chain->count = 1;
    chain->frames[0] = address;
    if (!call_chains || cpu->unknown_gprs & (1u << GPR_RBP | 1u << GPR_RSP))
        return;
    uint64_t floor = cpu->gprs[GPR_RSP], frame = cpu->gprs[GPR_RBP], saved[2];
    while (chain->count < MOST_FRAMES && frame >= floor && frame % sizeof frame == 0 &&
           memory_view_load(&emulator->memory, frame, saved, sizeof saved) == VIEW_KNOWN && saved[1]) {
        chain->frames[chain->count++] = saved[1];
        floor = frame + sizeof saved;
        frame = saved[0];
    }
}

static bool ends_on_conditional_branch(struct emulator *emulator)
{
    uint8_t code[2];
    uint64_t from = emulator->branches[emulator->branch_count - 1].from;
    return memory_view_load(&emulator->memory, from, code, sizeof code) == VIEW_KNOWN &&
           (code[0] >> 4 == 0x7 || (code[0] == 0x0f && code[1] >> 4 == 0x8));
}

/* Right after a call or a tail jump the frame pointer is still the caller's, and the chain would skip a frame. */
static void run_into_frame(struct emulator *emulator, uint64_t deadline)
{
    size_t most = MIN_OF(emulator->branch_count + TRACE_MOST_EXTRA_BRANCHES, (size_t)TRACE_MOST_BRANCHES);
    while (emulator->end == TRACE_FULL && emulator->branch_count < most && !ends_on_conditional_branch(emulator))
        emulator_run(emulator, &(struct trace_limits){.branches = emulator->branch_count + 1, .deadline = deadline});
}

bool trace_thread(struct emulator *emulator, pid_t tid, struct trace_limits limits, struct stack_capture *capture,
                  struct trace *trace)
{
    if (!cpu_state_read(&emulator->cpu, tid))
        return false;
    trace->tid = tid;
    bool call_chains = capture;
    if (capture)
        stack_capture_take(capture, tid, &emulator->cpu);
    trace->start.stack = capture ? &capture->state : NULL;
    emulator_begin(emulator, memory_view_read_process, &trace->tid);
    walk_frames(emulator, emulator->cpu.rip, call_chains, &trace->start);
    emulator_run(emulator, &limits);
    trace->reason = emulator->end;
    if (call_chains)
        run_into_frame(emulator, limits.deadline);
    walk_frames(emulator, emulator->cpu.rip, call_chains, &trace->end);
    return true;
}
