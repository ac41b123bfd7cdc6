/* Chooses samples by process, thread, binary, event and time. */
#pragma once

#include "counts/counts.h"

/* All zeros takes everything. A sample must meet one entry of each list that has any. */
struct sample_filter {
    string_list processes, threads; /* IDs or names */
    string_list binaries;           /* paths or base names of the sampled address's file */
    string_list events;
    double from, to;   /* seconds after the first sample; a `to` of 0 is the end */
    bool skips_warmup; /* asks whoever opens the recordings to move `from` to each one's steady state */
};

struct filtered_sample {
    const struct sample *sample;
    const char *process_name, *thread_name; /* or NULL */
    const struct module *module;            /* or NULL */
};

/*
 * `time` is in nanoseconds after the first sample. `wait` is NULL, or the length of a wait that ends then. Both are cut
 * to the part of the wait that is in the range, if there is a range.
 */
bool filter_takes_time(const struct sample_filter *filter, uint64_t *time, uint64_t *wait);
/* All but the time and the event, whose name is known only at the end of a recording. */
bool filter_takes_sample(const struct sample_filter *filter, const struct filtered_sample *candidate);
/*
 * Whether one of these words names the event, or there is none. "cycles" also names "cycles:pp" and a hybrid CPU's
 * "cpu_core/cycles/", and "cpu_core" names all events of that unit.
 */
bool events_include(string_list words, const char *name);
/* Warns of each word that names no event with samples, and fails if none names any. */
MUST_USE struct error *events_check(string_list words, const struct counts *counts, struct warnings *warnings);
/* The first option in use that sums cannot serve, or NULL. The filter may be NULL. */
const char *filter_needs_samples(const struct sample_filter *filter);
