/*
 * Puts records in time order; equal times keep their stored order. The recorder empties each CPU's ring once a round,
 * so the end of a round proves only that nothing older than the previous round's newest record is still to come.
 * All zeros is an empty queue.
 */
#pragma once

#include "base/vector.h"

struct waiting_record {
    uint64_t time, sequence;
    const uint8_t *bytes;
    struct chunk *chunk;
};

struct time_order {
    VECTOR(struct waiting_record) line; /* records that came in order, which need no sorting */
    size_t line_start;
    VECTOR(struct waiting_record) heap; /* the others */
    uint64_t added;
    uint64_t newest, newest_at_round, safe_until;
    uint64_t forced_until; /* the newest record that left early for want of room */
    uint64_t late_records; /* older than that, so they come out of order */
    bool has_rounds, has_disorder;
    bool has_user_mappings; /* set by the caller */
};

void time_order_add(struct time_order *order, uint64_t time, const uint8_t *bytes, struct chunk *chunk);
void time_order_end_round(struct time_order *order);
/* Nothing more will be added. */
void time_order_end(struct time_order *order);
/* Takes the oldest record if its turn has come, or if the `bytes_held` for waiting records are too many. */
bool time_order_take(struct time_order *order, size_t bytes_held, struct waiting_record *record);
void time_order_deinit(struct time_order *order);
