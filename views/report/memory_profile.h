/* Memory samples, summed by the data that they touched and by where it was found. */
#pragma once

#include "counts/memory_source.h"
#include "views/stacks/module_files.h"

struct data_row {
    uint64_t name_key, binary_key;
    const char *name;   /* a variable, a mapped file, or an area such as "[heap]" */
    const char *binary; /* NULL outside binaries */
    struct access_sum sum;
};

/* All zeros is empty. */
struct memory_profile {
    struct access_sum all;
    struct access_sum by_level[LEVEL_COUNT], by_locality[LOCALITY_COUNT], by_access[ACCESS_COUNT];
    struct access_sum by_latency[LATENCY_BUCKETS];
    MAP(struct data_row) data; /* in the end by latency, then by samples, and no longer to be looked up */
    series_list series;        /* those that have a part in it */
    struct interner names;
};

/* From the accesses of the conversion's counts, of the events that the filter takes. Fails if there are none. */
MUST_USE struct error *memory_profile_build(struct memory_profile *profile, struct module_files *files,
                                            const struct sample_filter *filter);
void memory_profile_deinit(struct memory_profile *profile);
