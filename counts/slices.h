/*
 * Tallies once more, taken apart by time and thread, so that a page can sum any selection of them. A slice is one
 * sample or, in a store, one tally of a window. All zeros is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"

struct module;
struct series;
struct tally;

enum {
    SLICES_MOST_BYTES = 256 << 20
};

/* Each is one sum of a tally's. The page's listing_counts.js has the same numbers. */
enum slice_kind {
    SLICE_RANGE,
    SLICE_BRANCH,
    SLICE_MISPREDICTED,
    SLICE_CYCLES,
    SLICE_SAMPLES,
    SLICE_PERIODS,
    SLICE_UNTRACED,
    SLICE_LOADS,
    SLICE_LATENCY,
    SLICE_TIMED_LOADS,
    SLICE_ALL_SAMPLES, /* these two have no module and no place */
    SLICE_ALL_PERIODS,
};

/* What is counted. It has no padding, since it is interned. */
struct slice_item {
    const struct module *module;
    const struct series *series;
    uint64_t kind;
    uint64_t place, second; /* the key of the tally's entry */
};

struct slice {
    uint64_t time; /* nanoseconds after its recording's first sample; in a store, from 1970 to its hour */
    size_t stack;  /* the number of a call stack of its thread */
    size_t end;    /* of its amounts, which start where those of the slice before end */
};

struct slices {
    struct interner items;
    VECTOR(struct slice) list;
    struct buffer amounts; /* pairs of an item's number and its amount, in LEB128 */
    bool are_too_many;     /* for memory, so that none is kept */
};

typedef void slice_visitor(void *context, size_t item, uint64_t amount);

/* Adds one slice. The tallies must not be shelved. */
void slices_add(struct slices *slices, uint64_t time, size_t stack, struct tally *const *tallies, size_t count);
void slices_visit(const struct slices *slices, size_t number, slice_visitor *visit, void *context);
/* `stacks` has the new numbers of other's call stacks, and `equal_of` gives its modules' and series' counterparts. */
void slices_absorb(struct slices *slices, const struct slices *other, const uint64_t *stacks,
                   const void *(*equal_of)(const void *context, const void *original), const void *context);
void slices_deinit(struct slices *slices);
