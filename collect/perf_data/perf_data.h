/* Reads perf.data, in file or pipe mode, as a stream. Use it through collect/recording.h. */
#pragma once

#include "collect/recording.h"

struct perf_data;

/*
 * Borrows its arguments, and owns the events and strings that it adds to the info. A file names its events and lists
 * its build IDs after its records, so these are final only at RECORD_END.
 */
MUST_USE struct error *perf_data_open(struct input *input, struct recording_info *info, struct warnings *warnings,
                                      struct perf_data **reader);
MUST_USE struct error *perf_data_next(struct perf_data *reader, struct record *record);
void perf_data_destroy(struct perf_data *reader);
