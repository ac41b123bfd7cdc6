/* Adds up the windows that a query takes, in parallel, and in memory that does not follow their number. */
#pragma once

#include "convert/conversion.h"
#include "fleet/pull/query.h"
#include "fleet/pull/sightings.h"

struct weight_class {
    uint64_t weight, unused_key;
    uint64_t windows, start, end;
};

/* What went in, and what did not. A window counts once for each of its sets of labels. */
struct intake {
    uint64_t windows[WINDOW_FATE_COUNT];
    uint64_t start, end, newest_middle; /* of those taken */
    MAP(struct weight_class) weights;
    key_set hosts;
    struct interner hosts_ahead, hosts_behind;
    struct sightings sightings;
    build_debuts debuts;   /* settled from those at the end */
    string_vector damaged; /* keys */
    struct warnings damage;
};

/* All zeros is empty. */
struct gathering {
    struct intake intake;
    struct buffer bytes;  /* the sum as a counts file; empty if no window was taken */
    struct counts sliced; /* only slices, if the query splits stacks */
};

MUST_USE struct error *gather(struct store *store, const struct query *query, const struct counts_sum_options *keeps,
                              struct gathering *gathering, struct warnings *warnings);
/* The weight of the window that a weighted count most likely came from, on average. */
uint64_t intake_typical_weight(const struct intake *intake);
void gathering_deinit(struct gathering *gathering);
