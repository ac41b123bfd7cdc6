/* What is asked of a store, and which windows and programs that takes. */
#pragma once

#include "fleet/pull/selector.h"
#include "fleet/store/catalog.h"

struct query {
    const char *text; /* of the selector */
    struct selector *selector;
    struct time_range range;
    string_list build_ids; /* beginnings, in hex; none takes all */
    double half_life;      /* seconds, or 0 */
    bool takes_any_clock;  /* also windows whose hosts' clocks were wrong */
    bool strict;           /* damage is an error */
    uint64_t jobs;
    const char *scratch;             /* a folder with room for a pack for each job */
    const string_list *split_labels; /* or NULL; see split_stacks.h. It excludes a half-life. */
};

enum window_fate {
    WINDOW_TAKEN,
    WINDOW_OTHER_LABELS,
    WINDOW_OTHER_TIME,
    WINDOW_OTHER_BUILD,
    WINDOW_TOO_OLD, /* for the half-life */
    WINDOW_AHEAD,   /* by its host's clock */
    WINDOW_BEHIND,
    WINDOW_FATE_COUNT,
};

/* An entry belongs to the range that holds this, so that ranges which touch share none. */
/* Never past the hour of its start, under which compaction files it. */
uint64_t entry_middle(const struct counts_entry *entry);
/* Those of the services that the selector takes, in the range. */
MUST_USE struct error *query_partitions(const struct query *query, struct store *store, partitions *found,
                                        struct warnings *warnings);
/* By the index alone. */
MUST_USE struct error *query_judge_entry(const struct query *query, const struct counts_entry *entry,
                                         enum window_fate *fate);
bool query_chooses_builds(const struct query *query);
/* Removes what other builds ran, and cuts the totals down in proportion. */
MUST_USE struct error *query_keep_builds(const struct query *query, struct counts *counts);
