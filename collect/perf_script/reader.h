/* Puts lines together into records. A sample is a first line, perhaps frames, and perhaps a line of branches. */
#pragma once

#include "collect/perf_script/branch_text.h"
#include "collect/perf_script/events.h"
#include "collect/perf_script/prefixes.h"
#include "collect/perf_script/processes.h"

/* The sample whose lines are being read. */
struct script_draft {
    struct record record;
    const char *event_name;
    uint64_t lines, repeats;
    bool started, has_ip, convincing, looks_cut;
    bool takes_branches; /* its first line may be that of a sample with an empty call chain */
};

/* Set the first four; the rest starts as zeros. */
struct script_reader {
    struct input *input;
    struct script_events *events;
    struct recording_info *info; /* for losses and header lines */
    struct warnings *warnings;
    bool goes_by_names; /* see recording_go_by_names() */

    char *line; /* read but not yet used, or NULL */
    size_t line_length;
    struct script_draft draft;
    uint64_t repeated_entries, repeats_left;
    bool saw_branches, saw_chains, warned_of_offsets, saw_symbolic_branches;

    script_branches branches;
    u64_vector chain;
    VECTOR(struct frame_name) chain_names;
    struct interner strings;
    struct prefixes prefixes;
    struct script_processes processes;
};

MUST_USE struct error *script_reader_next(struct script_reader *reader, struct record *record);
void script_reader_deinit(struct script_reader *reader);
