/* Reads perf.data or `perf script` text, told apart by content, as one stream of records in time order. */
#pragma once

#include "base/input.h"
#include "collect/sample.h"
#include "collect/usage.h"

struct path_build_id {
    const char *path;
    struct build_id build_id;
};

struct recording_losses {
    uint64_t lost_samples;  /* the kernel had no room for them */
    uint64_t throttles;     /* times that the kernel paused an event that fired too often */
    uint64_t skipped_lines; /* text that was no record */
    uint64_t broken_lines;  /* those of them that held a damaged branch stack */
    uint64_t damaged_records;
    bool cut_short; /* it ends inside a record, or its header was never finished */
};

/* Grows while records are read, and is complete after RECORD_END. Strings are NULL if unknown. */
struct recording_info {
    const char *format; /* "perf.data" or "perf script" */
    VECTOR(struct event *) events;
    VECTOR(struct path_build_id) build_ids;
    const char *architecture, *cpu, *kernel, *host, *command_line;
    uint64_t first_sample_time, last_sample_time; /* the least and the greatest */
    uint64_t origin; /* the first sample's to be read. Every time that users see or give counts from here. */
    uint64_t samples, branch_entries; /* as stored */
    struct recording_losses losses;
    struct usage_series usage; /* empty unless hotfeed made the recording */
};

struct recording;

/* Whether the first bytes of an input are those of perf.data. */
bool recording_is_perf_data(struct byte_span start);
/* Borrows the input and the warnings, which must outlive it. */
MUST_USE struct error *recording_open(struct input *input, struct warnings *warnings, struct recording **recording);
/* Says that frames which text names will be shown by those names, so that their addresses need not be right. */
void recording_go_by_names(struct recording *recording);
/* The record is valid until the next call. Events stay valid as long as the recording. */
MUST_USE struct error *recording_next(struct recording *recording, struct record *record);
const struct recording_info *recording_info(const struct recording *recording);
void recording_destroy(struct recording *recording);
