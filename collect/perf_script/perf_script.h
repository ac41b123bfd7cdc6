/* Reads the text that `perf script` prints, as a stream of records. */
#pragma once

#include "collect/recording.h"

struct perf_script;

/* Borrows all three. Fills the info's format, events and losses; the events last as long as the reader. */
MUST_USE struct error *perf_script_open(struct input *input, struct recording_info *info, struct warnings *warnings,
                                        struct perf_script **script);
/* The record is valid until the next call. Input that turns out to hold no record at all is an error. */
MUST_USE struct error *perf_script_next(struct perf_script *script, struct record *record);
void perf_script_go_by_names(struct perf_script *script);
void perf_script_destroy(struct perf_script *script);
