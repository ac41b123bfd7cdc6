/* Stands in for the kernel where perf_event_open is refused: finds threads, ticks and mappings in /proc. */
#pragma once

#include "collect/live/synthesize.h"
#include "collect/lookahead/tracer/scheduler.h"

struct polled_task {
    uint64_t id, unused;
    pid_t pid;
    uint64_t cpu_time;
    uint64_t code_hash; /* processes: of the mappings that the sink has been told */
    uint64_t scan;      /* the last that saw it */
};

/* All zeros is ready. */
struct poller {
    MAP(struct polled_task) processes;
    MAP(struct polled_task) threads;
    struct synthesizer synthesizer;
    uint64_t scan, last_scan_time, next_scan_time;
};

/* Scans if it is time to, and returns when to call again. */
uint64_t poller_step(struct poller *poller, struct scheduler *scheduler);
void poller_deinit(struct poller *poller);
