/* Turns context switches into samples whose period is the time that a thread spent blocked. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "collect/live/sink.h"
#include "collect/perf_data/order.h"

struct blocked_thread {
    uint64_t tid, unused_key;
    struct perf_event_header *sample; /* owned; from when it last left the CPU */
    uint64_t since;                   /* 0 unless it is blocked */
    bool is_being_paused;             /* by the tracer, which is no wait of its own */
};

/* Set `attr`, and leave the rest zero. */
struct blocked_time {
    const struct perf_event_attr *attr; /* of the switches: IDENTIFIER, IP, TID, TIME, perhaps CPU, PERIOD, CALLCHAIN */
    struct time_order changes;          /* of thread_change; a sample is the companion */
    MAP(struct blocked_thread) threads;
};

/* Takes any record of the event, in any order. */
void blocked_time_add(struct blocked_time *blocked, const struct perf_event_header *record);
/* Takes the start of a pause by the tracer. */
void blocked_time_add_pause(struct blocked_time *blocked, uint32_t tid, uint64_t time);
/* Sends the waits up to `time`, before which all records must have been added. Long waits go a second at a time. */
MUST_USE struct error *blocked_time_flush(struct blocked_time *blocked, uint64_t time, bool is_last,
                                          const struct record_sink *sink);
void blocked_time_deinit(struct blocked_time *blocked);
