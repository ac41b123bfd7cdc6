/* Stands in for the kernel where perf_event_open is refused: finds threads and mappings in /proc, and forces stops. */
#pragma once

#include "collect/live/synthesize.h"
#include "collect/lookahead/tracer/crew.h"
#include "collect/lookahead/tracer/finding.h"

struct polled_task {
    uint64_t id, unused;
    pid_t pid;
    uint64_t cpu_time;
    double credit;      /* threads: a trace is due when it reaches 1 */
    uint64_t code_hash; /* processes: of the mappings that the sink has been told */
    uint64_t scan;      /* the last that saw it */
};

/* Ready once the first four are set. */
struct poller {
    struct crew *crew;
    const struct tracer_setup *setup;
    const struct live_event *ticks;
    struct harvest *harvest;

    MAP(struct polled_task) processes;
    MAP(struct polled_task) threads;
    struct synthesizer synthesizer;
    uint64_t scan, last_scan_time, next_scan_time;
};

/* Scans if it is time to, and returns when to call again. No record is dated before `flush_time`. */
uint64_t poller_step(struct poller *poller, uint64_t flush_time);
void poller_deinit(struct poller *poller);
