#include "collect/lookahead/tracer/trace.h"

#include "collect/lookahead/tracer/tuning.h"

#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CONTROL_BLOCK_ALIGNMENT = 64,
    MOST_CONTROL_BLOCK_BYTES = 2048,
};

/* By the ABI, a thread's control block starts with its own address. */
static bool is_control_block(struct memory_view *memory, uint64_t address)
{
    uint64_t word;
    return address && memory_view_load(memory, address, &word, sizeof word) == VIEW_KNOWN && word == address;
}

/* glibc tells the kernel of a list inside each control block. Its head, when empty, points to itself too. */
static uint64_t find_fs_base(struct memory_view *memory, pid_t tid, uint64_t guess)
{
    uint64_t list = 0;
    size_t size;
    if (is_control_block(memory, guess))
        return guess;
    if (syscall(SYS_get_robust_list, tid, &list, &size) != 0 || list < MOST_CONTROL_BLOCK_BYTES)
        return 0;
    for (uint64_t base = (list - 1) & -(uint64_t)CONTROL_BLOCK_ALIGNMENT; list - base < MOST_CONTROL_BLOCK_BYTES;
         base -= CONTROL_BLOCK_ALIGNMENT)
        if (is_control_block(memory, base))
            return base;
    return 0;
}

static void learn_fs_base(struct emulator *emulator, pid_t tid, uint64_t guess)
{
    struct cpu_state *cpu = &emulator->cpu;
    uint64_t base = cpu->unknown_gprs >> GPR_FS_BASE & 1 ? find_fs_base(&emulator->memory, tid, guess) : 0;
    if (!base)
        return;
    cpu->gprs[GPR_FS_BASE] = base;
    cpu->unknown_gprs &= ~(1u << GPR_FS_BASE);
}

static void walk_frames(struct emulator *emulator, bool call_chains, u64_vector *frames)
{
    const struct cpu_state *cpu = &emulator->cpu;
    frames->count = 0;
    VECTOR_PUSH(frames, cpu->rip);
    if (!call_chains || cpu->unknown_gprs & (1u << GPR_RBP | 1u << GPR_RSP))
        return;
    uint64_t floor = cpu->gprs[GPR_RSP], frame = cpu->gprs[GPR_RBP], saved[2];
    while (frames->count < MOST_FRAMES && frame >= floor && frame % sizeof frame == 0 &&
           memory_view_load(&emulator->memory, frame, saved, sizeof saved) == VIEW_KNOWN && saved[1]) {
        VECTOR_PUSH(frames, saved[1]);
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

static struct trace *keep_trace(struct workbench *bench, enum trace_end reason, double covered)
{
    struct emulator *emulator = bench->emulator;
    size_t count = emulator->branch_count;
    struct trace *trace = memory_resize(NULL, sizeof *trace + count * sizeof *trace->branches, 1);
    *trace = (struct trace){.reason = reason,
                            .last_mnemonic = emulator->last_mnemonic,
                            .unknown_source = emulator->unknown_source,
                            .instructions = emulator->instructions,
                            .covered = covered,
                            .branch_count = count};
    for (size_t i = 0; i < count; i++)
        trace->branches[i] = emulator->branches[count - 1 - i];
    walk_frames(emulator, bench->capture, &trace->end.frames);
    trace->end.stack = bench->capture && count ? stack_capture_at_end(bench->capture, emulator) : NULL;
    return trace;
}

void trace_thread(struct workbench *bench, uint64_t fs_guess, struct trace_limits limits, struct finding *finding)
{
    struct emulator *emulator = bench->emulator;
    finding_drop_trace(finding, UNTRACED_NONE);
    bench->tid = finding->origin.tid;
    emulator_begin(emulator, NULL, &bench->tid);
    if (bench->capture)
        stack_capture_take(bench->capture, emulator);
    /* The tick's own copy is shorter, and there is none without perf events. */
    const struct stack_copy *known = finding->start.stack;
    if (!finding->start.frames.count ||
        (bench->capture && known && bench->capture->state.stack_size > known->state.stack_size)) {
        place_deinit(&finding->start);
        walk_frames(emulator, bench->capture, &finding->start.frames);
        finding->start.stack = bench->capture ? stack_copy_create(&bench->capture->state) : NULL;
    }
    learn_fs_base(emulator, bench->tid, fs_guess);

    emulator_run(emulator, &limits);
    enum trace_end reason = emulator->end;
    bool is_whole = reason == TRACE_FULL && emulator->branch_count < TRACE_MOST_BRANCHES;
    double covered = is_whole ? 1 : fmin(share_of(emulator_cycles(emulator), limits.cycles), 1);
    if (bench->capture)
        run_into_frame(emulator, limits.deadline);
    finding->trace = keep_trace(bench, reason, covered);
}

struct trace_limits trace_limits_for(const struct tracer_options *options, uint64_t since, double random)
{
    uint64_t pause = tuning_max_pause(options);
    double jitter = (2 * random - 1) * (double)TRACE_JITTER_PERCENT / 100;
    return (struct trace_limits){.cycles = (uint64_t)((double)tuning_cycles(options) * (1 + jitter)),
                                 .deadline = since + pause - MIN_OF(pause / 4, RESUMING_TIME)};
}
