/*
 * Which code was sampled when, in a fixed amount of memory. Code is hashed into columns, time is cut into bins that
 * widen as the recording goes on, and each sample falls by lot into one of two independent halves.
 */
#pragma once

#include "collect/recording.h"

enum {
    TIMELINE_BINS = 256,
    TIMELINE_COLUMNS = 512,
};

/* Each sample has one vote, which a branch stack splits among its entries. */
struct time_bin {
    double votes[2][TIMELINE_COLUMNS];
};

/* The samples of one event. */
struct track {
    uint64_t samples, branch_entries;
    uint64_t bin_width; /* nanoseconds; bin 0 starts at the recording's first sample */
    size_t bin_count;   /* 0 if the samples have no times */
    uint64_t bin_samples[TIMELINE_BINS];
    struct time_bin bins[TIMELINE_BINS];
};

struct timeline;

struct timeline *timeline_create(void);
/* Takes the records of one recording, in time order. */
void timeline_add(struct timeline *timeline, const struct record *record);
/* The track of the event that says most about the code, or NULL if there are no samples. */
const struct track *timeline_best_track(const struct timeline *timeline, const struct recording_info *info);
void timeline_destroy(struct timeline *timeline);
