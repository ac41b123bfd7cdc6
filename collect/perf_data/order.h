/*
 * Puts records in time order; equal times keep their stored order. The recorder empties each CPU's ring once a round,
 * so the end of a round proves only that nothing older than the previous round's newest record is still to come.
 * All zeros is an empty queue.
 */
#pragma once

#include "base/vector.h"

struct waiting_record {
    uint64_t time, sequence;
    const void *bytes;
    void *companion; /* whatever the caller keeps with it */
};

struct time_order {
    VECTOR(struct waiting_record) line; /* records that came in order, which need no sorting */
    size_t line_start;
    VECTOR(struct waiting_record) heap; /* the others */
    uint64_t added;
    uint64_t newest, newest_at_round;
    uint64_t safe_until;   /* a caller that has no rounds sets it */
    uint64_t forced_until; /* the newest record that left early for want of room */
    uint64_t late_records; /* older than that, so they come out of order */
    bool has_rounds, has_disorder;
    bool has_user_mappings; /* set by the caller */
};

void time_order_add(struct time_order *order, uint64_t time, const void *bytes, void *companion);
void time_order_end_round(struct time_order *order);
/* Nothing more will be added. */
void time_order_end(struct time_order *order);
/* Takes the oldest record if its turn has come, or if the `bytes_held` for waiting records are too many. */
bool time_order_take(struct time_order *order, size_t bytes_held, struct waiting_record *record);
/* For records that the queue owns: frees the bytes and companions of those that still wait, and leaves it empty. */
void time_order_discard(struct time_order *order);
void time_order_deinit(struct time_order *order);
