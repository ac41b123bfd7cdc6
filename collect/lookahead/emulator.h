/* Computes the branches that a stopped thread is about to take, by interpreting its code. It never guesses one. */
#pragma once

#include "collect/lookahead/fetch.h"
#include "collect/lookahead/memory_view.h"
#include "collect/lookahead/world.h"
#include "collect/sample.h"

enum trace_end {
    TRACE_RUNNING,
    TRACE_FULL, /* it is as long as was asked for */
    TRACE_SYSTEM_CALL,
    TRACE_OUT_OF_TIME,
    TRACE_UNKNOWN_BRANCH,
    TRACE_UNKNOWN_STORE, /* its address or its size is unknown */
    TRACE_UNSUPPORTED,   /* an instruction whose effects cannot be listed */
    TRACE_FAULT,         /* unreadable memory, an invalid instruction or a division error */
    TRACE_TOO_MANY_PAGES,
    TRACE_CODE_CHANGED,
    TRACE_WAITING, /* for another thread: see waits.h */
    TRACE_END_COUNT,
};

/* A trace is full once it has both `branches` and `cycles`, or TRACE_MOST_BRANCHES. It then ends on a taken
 * branch. */
struct trace_limits {
    size_t branches;
    uint64_t cycles;   /* as pace.h estimates them */
    uint64_t deadline; /* CLOCK_MONOTONIC nanoseconds; 0 for none */
};

struct emulator {
    /* While a handler runs, cpu.rip is that of the next instruction. */
    struct cpu_state cpu;
    /* The running instruction has read something unknown, so whatever it writes from now on is unknown. */
    bool tainted;
    /* The host's MXCSR stands in for cpu.mxcsr, whose exception flags are behind: see float_settle(). */
    bool floats_on_host;

    enum trace_end end;
    uint16_t last_mnemonic;  /* of the instruction that ended the trace early */
    uint16_t unknown_source; /* of the last instruction that made a value unknown, or 0 */
    uint64_t instructions;
    size_t branch_count;
    struct branch branches[TRACE_MOST_BRANCHES]; /* oldest first */

    /* The registers at the last xsave, whose area is memory.untouched. */
    struct cpu_state saved_cpu;
    uint32_t saved_parts;

    struct pace pace;
    struct world world;
    uint64_t trace_number;
    struct fetcher fetcher;
    struct memory_view memory;
    struct block_cache cache;
};

/* One for each thread that traces. */
struct emulator *emulator_create(void);
/* Maps and touches the memory that the next trace will need. Page faults and TLB misses are dear in a virtual machine.
 */
void emulator_prepare(struct emulator *emulator, bool huge_pages);
void emulator_destroy(struct emulator *emulator);

/* Starts a trace from emulator->cpu, which the caller fills. */
void emulator_begin(struct emulator *emulator, page_reader *read, void *context);
/* Runs until the trace ends. cpu.rip is then the first instruction that did not run. A full trace can be run further.
 */
void emulator_run(struct emulator *emulator, const struct trace_limits *limits);
/*
 * Runs on from a trace of a process that has since been let go, while that meets new code. The branches are worthless,
 * but later traces find the code decoded.
 */
void emulator_explore(struct emulator *emulator, uint64_t deadline);
/* The modelled cycles that the trace has run so far. */
uint64_t emulator_cycles(const struct emulator *emulator);

/* Ends the trace before the running instruction. The first reason stands. */
static inline void emulator_end(struct emulator *emulator, enum trace_end reason)
{
    if (emulator->end == TRACE_RUNNING)
        emulator->end = reason;
}
