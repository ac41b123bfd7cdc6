/* A sink that counts a live session's records into windows. It keeps no record for longer than two rounds. */
#pragma once

#include "collect/perf_data/decode.h"
#include "collect/perf_data/order.h"
#include "fleet/agent/callers.h"
#include "fleet/agent/steering.h"
#include "fleet/agent/window.h"

/* Set up `members`, `files` and `window`; the rest starts as zeros. */
struct gatherer {
    struct members members;
    struct mapped_files files;
    struct window window;
    struct event_table events;
    struct time_order order; /* owns copies of its records */
    struct processes processes;
    struct callers callers;
    struct branch_meter meter;
    struct loss_tally losses;                   /* in the open window */
    u64_vector departed;                        /* processes that were gone at the end of the last window, sorted */
    uint64_t samples, unplaced, lost, left_out; /* since the start; `left_out` are of pods that are not listed */
};

/* Close the window before the sink begins again. */
struct record_sink gatherer_sink(struct gatherer *gatherer);
/* Counts the records that still wait for their turn, after the last round. */
void gatherer_drain(struct gatherer *gatherer);
/* Appends the open window's objects, and opens the next. Times are nanoseconds since 1970. */
void gatherer_close_window(struct gatherer *gatherer, uint64_t start, uint64_t end, window_objects *objects);
/* Appends the processes that have been seen and have not ended. */
void gatherer_list_living(const struct gatherer *gatherer, u64_vector *pids);
void gatherer_deinit(struct gatherer *gatherer);
