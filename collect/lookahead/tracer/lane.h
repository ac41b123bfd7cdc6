/*
 * One CPU's ring, and what its records say: which of the target's threads runs there, and where the ticks fell.
 * The caller holds the lock for every call and every field but the first four. Times are nanoseconds.
 */
#pragma once

#include "collect/lookahead/tracer/crew.h"
#include "collect/lookahead/tracer/finding.h"

enum {
    /* The period of the events that sample young threads: see scout.h. */
    FUSE_PERIOD = 20000,
    /* Marks a fuse that stands for all the ticks from one wake-up to the next. */
    RARE_FUSE_PERIOD = FUSE_PERIOD + 1,
    ARRIVAL_SLOTS = 61,
};

enum tick_state {
    TICK_FRESH,     /* the thread has not left the CPU yet */
    TICK_PREEMPTED, /* it left at once, and has not come back */
    TICK_PAST,
};

struct tick {
    struct finding finding;
    struct unwind_state registers; /* without the stack */
    uint64_t flags;
    bool is_64_bit;
    bool counts; /* else fuses stand for its time */
    enum tick_state state;
};

struct lane {
    struct crew *crew;
    uint32_t cpu;
    struct cpu_samplers *samplers;
    const struct perf_event_attr *attr;

    pthread_mutex_t lock;
    pid_t running, last_preempted;    /* or 0 */
    uint64_t switch_time;             /* of the last change to those two, or up to which `running` is accounted for */
    uint64_t arrivals[ARRIVAL_SLOTS]; /* when a thread last came to the CPU, by a hash of its ID */
    pid_t watched;                    /* set to 0 when that thread comes back to the CPU */
    struct expenses unpaid;           /* the running time and the switches, until somebody charges them */
    VECTOR(struct tick) ticks;
    struct buffer side_records;
};

void lane_init(struct lane *lane, struct crew *crew, struct samplers *samplers, size_t index);
/* Empties the ring. */
MUST_USE struct error *lane_read(struct lane *lane);
/* Takes the lock itself. False only if the thread has surely not come to this CPU since that time. */
bool lane_may_have_run(struct lane *lane, pid_t tid, uint64_t since);
void lane_deinit(struct lane *lane);
