/* The slices of one side, arranged by listing, so that the page reads only those of the function that it shows. */
#pragma once

#include "views/page/page_model.h"

/* What the page's listing_counts.js reads beside the kinds of slice. */
enum track_kind {
    TRACK_CALLS = SLICE_ALL_PERIODS + 1,
    TRACK_EXECUTIONS,
    TRACK_TRACE_PERIODS,
};

/*
 * All numbers are LEB128. A group is the slices of one lane within one step of time. A track has the number of its
 * figures, each one's kind, instruction and detail, and then for each group that has any: the distance from the group
 * before, how many it has, and for each the distance from the figure before and its amount.
 */
struct page_tracks {
    uint64_t step;        /* in ticks; 0 if there are no tracks, and the listings cannot follow a selection */
    struct buffer groups; /* for each: the steps since the one before, its first and last tick in it, and its lane */
    VECTOR(struct buffer) tracks; /* the totals, then one for each function */
};

/* Takes the finest step, of the powers of ten, at which the tracks fit in that many bytes. */
void page_tracks_build(struct page_tracks *tracks, const struct page_model *model, enum page_side_number side,
                       uint64_t tick, size_t most_bytes);
void page_tracks_deinit(struct page_tracks *tracks);
