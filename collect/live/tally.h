/* Counts samples and losses as raw records pass. */
#pragma once

#include "collect/live/sink.h"

struct record_tally {
    uint64_t samples;
    uint64_t lost_in_rings;    /* records for which there was no room */
    uint64_t lost_in_hardware; /* samples that the CPU took but could not deliver */
    uint64_t throttles;        /* times that the kernel paused an event that fired too often */
};

void record_tally_add(struct record_tally *tally, const struct perf_event_header *record);
