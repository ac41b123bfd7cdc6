/*
 * Decodes one record of the kernel's, from a file or from a ring. `bytes` is the whole record, header first, and its
 * size field has been checked to be at least that of the header.
 */
#pragma once

#include "base/cursor.h"
#include "collect/perf_data/events.h"

/* One loss can be told twice, so the kinds are kept apart until loss_tally_samples(). */
struct loss_tally {
    uint64_t by_rings;    /* reported by the kernel once a full ring had room again */
    uint64_t by_totals;   /* the same losses, read from each event when the recording ended */
    uint64_t by_hardware; /* samples that never reached a ring */
    uint64_t throttles;
    uint64_t damaged_records;
};

uint64_t loss_tally_samples(const struct loss_tally *tally);

/* Whether decode_record() has any use for this type. */
bool decode_wants_type(uint32_t type);
/* The record's time, or 0 if it has none. Cheap, and needs no alignment. */
uint64_t decode_time(const struct event_table *table, const void *bytes);
/*
 * Returns true and fills `record`, which borrows from `bytes`; these must be aligned to 8 bytes. Returns false for
 * losses and damaged records, which go to the tally, and for types that say nothing about code.
 */
bool decode_record(const struct event_table *table, const void *bytes, struct record *record, struct loss_tally *tally);
/* The counter values of a sample that decode_record() has accepted, and whose event has them. */
struct cursor decode_counter_values(const struct perf_event_attr *attr, const void *bytes);
