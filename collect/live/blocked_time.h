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

/* A wait that began before the events were on. */
struct found_wait {
    uint64_t since;     /* when they were on */
    uint64_t looked_at; /* just before the thread's state was read */
};

struct last_change {
    uint64_t tid, unused_key, time;
};

/* Set `attr`, and leave the rest zero. */
struct blocked_time {
    const struct perf_event_attr *attr; /* of the switches: IDENTIFIER, IP, TID, TIME, perhaps CPU, PERIOD, CALLCHAIN */
    struct time_order changes;          /* of thread_change; a sample is the companion */
    MAP(struct blocked_thread) threads;
    uint64_t first_wait;                  /* when it began, or 0 */
    size_t found_count;                   /* of found waits among the changes */
    MAP(struct last_change) last_changes; /* kept only while there are some */
};

/* Takes any record of the event, in any order. */
void blocked_time_add(struct blocked_time *blocked, const struct perf_event_header *record);
/* Takes a sample of a blocked thread that was complete at `time`. It is dropped if the thread ran while it was read. */
void blocked_time_add_found(struct blocked_time *blocked, const struct perf_event_header *sample,
                            struct found_wait wait, uint64_t time);
/* Takes the start of a pause by the tracer. */
void blocked_time_add_pause(struct blocked_time *blocked, uint32_t tid, uint64_t time);
/* Sends the waits up to `time`, before which all records must have been added. Long waits go a second at a time. */
MUST_USE struct error *blocked_time_flush(struct blocked_time *blocked, uint64_t time, bool is_last,
                                          const struct record_sink *sink);
void blocked_time_deinit(struct blocked_time *blocked);
