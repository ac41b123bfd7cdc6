/* The sample, and the records around it: borrowed views, the same whether they came from a ring, a file or text. */
#pragma once

#include "base/build_id.h"

/* How an event's samples were made. */
enum sample_source {
    SOURCE_TIMER,    /* addresses only: clocks, cycles and other counters */
    SOURCE_HARDWARE, /* branch stacks from the CPU */
    SOURCE_SOFTWARE, /* branch stacks computed ahead: a software event with branch stacks, which no kernel gives */
};

static inline const char *sample_source_name(enum sample_source source)
{
    return source == SOURCE_HARDWARE ? "hardware" : source == SOURCE_SOFTWARE ? "software" : "timer";
}

/* What a recording's header says of the PMU that counted an event. */
enum pmu_kind {
    PMU_UNSTATED,
    PMU_OF_ALL_CORES,
    PMU_HYBRID, /* of one kind of core, which sees only its part of the time */
};

/* What triggered samples. Text tells little more than the name, and the rest is then 0. */
struct event {
    size_t index; /* in recording_info.events */
    const char *name;
    enum sample_source source;
    uint32_t type; /* as in perf_event_attr; PERF_TYPE_MAX if unknown */
    uint64_t config;
    uint64_t period, frequency; /* at most one is set */
    uint64_t branch_filter;     /* branch_sample_type */
    uint8_t precision;          /* precise_ip; a series has what its samples really had */
    bool has_call_chains;
    uint16_t most_frames; /* at which a call chain is cut off; MOST_UNWOUND_FRAMES if hotfeed unwinds them */
    bool measures_time;   /* cycles or a clock, so its samples show where time went */
    bool has_weights;     /* on the clocks of a software recording, the time that no trace covers */
    bool is_off_cpu;      /* a sample's period is the nanoseconds that its thread was blocked */
    bool is_member;       /* of a sampled group: it takes no samples, and is read at those of its leader */
    enum pmu_kind pmu_kind;
    uint32_t branch_depth; /* of that PMU's buffer; 0 if the header does not state it */
};

#define OFF_CPU_EVENT_NAME "offcpu-time" /* as in perf */

/* Of a software stack. A perf.data record has room for these and a call chain. */
enum {
    TRACE_MOST_BRANCHES = 2560
};

/* Laid out as perf_branch_entry, so that stacks are read in place. */
struct branch {
    uint64_t from, to, flags;
};

enum {
    BRANCH_MISPREDICTED = 1,
    BRANCH_PREDICTED = 2,
    BRANCH_CYCLES_SHIFT = 4,       /* 16 bits */
    BRANCH_SPECULATION_SHIFT = 24, /* 2 bits; 1 is the wrong path */
};

/* A call-chain frame as text names it. Either string may be NULL. */
struct frame_name {
    const char *symbol, *path;
};

enum {
    PID_UNKNOWN = -2,
    PID_KERNEL = -1
};

/* A thread's user-mode registers and the top of its stack, in place and perhaps unaligned. Pointers may be NULL. */
struct user_state {
    const uint8_t *field; /* all of it, in its record */
    size_t field_size;
    const uint8_t *registers, *stack;
    uint64_t register_mask, stack_size;
    bool is_64_bit;
    bool is_late; /* the program counter is older than the rest: see user_state_comes_late() */
};

/* How far a member of a sampled group has counted since its leader's last sample. */
struct member_count {
    const struct event *event;
    uint64_t period;
};

struct sample {
    const struct event *event;
    int32_t pid, tid;
    uint32_t cpu;
    bool in_kernel;
    bool is_exact; /* the kernel says that `ip` is the very instruction; text does not tell */
    uint64_t ip;
    uint64_t period; /* how much of the event it stands for; at least 1 */

    const struct branch *branches; /* newest first, as stored */
    size_t branch_count;
    size_t untaken_count;  /* text only: entries marked as not taken, which are not among the branches */
    const uint64_t *chain; /* leaf first, with perf's PERF_CONTEXT_* markers */
    size_t chain_count;
    const struct frame_name *chain_names; /* text only: one for each of chain */
    const char *command;                  /* text only */

    uint64_t data_address, data_source, latency; /* memory samples */
    struct user_state user;
    const struct member_count *members;
    size_t member_count;
};

/* Memory that holds code. */
struct mapping {
    int32_t pid, tid; /* PID_KERNEL for the kernel and its modules */
    uint64_t start, length, offset;
    const char *path;
    struct build_id build_id; /* only if this record holds one: see recording_info.build_ids */
    uint64_t inode;           /* 0 if unknown */
    uint64_t generation;      /* of the inode; 0 if unknown */
    bool executable, writable;
    bool is_link_time; /* text only: it is in every process, and an address less `start` is one in the binary */
};

/* False for the names that the kernel gives to anonymous memory, the vDSO and the like. */
bool mapping_path_is_file(const char *path);
/* A memfd is no file by its name alone: most hold a JIT's code, but some a program or a library. */
bool mapping_path_is_memfd(const char *path);

struct task_change {
    int32_t pid, tid, parent_pid, parent_tid; /* parents: forks only */
    const char *command;                      /* execs and renames only */
};

enum record_kind {
    RECORD_END,
    RECORD_SAMPLE,
    RECORD_MAPPING,
    RECORD_FORK,
    RECORD_EXEC,
    RECORD_RENAME,
    RECORD_EXIT,
};

struct record {
    enum record_kind kind;
    uint64_t time; /* nanoseconds; 0 if unknown */
    union {
        struct sample sample;
        struct mapping mapping;
        struct task_change task;
    };
};
