/* Sampled groups, as from perf record -e '{a,b}:S': each sample of the leader holds the running counts of all. */
#pragma once

#include "collect/perf_data/events.h"

struct counter_reading {
    uint64_t id, tid, value;
};

/* All zeros is empty. */
struct group_reader {
    MAP(struct counter_reading) last;
    VECTOR(struct member_count) members;
};

/*
 * Takes each sample in time order, with the whole record that it was decoded from. As in perf, what a counter has
 * gained becomes its period, and a member that gained nothing is left out. The members are valid until the next call.
 */
void group_reader_add(struct group_reader *reader, const struct event_table *table, const void *bytes,
                      struct sample *sample);
void group_reader_deinit(struct group_reader *reader);
