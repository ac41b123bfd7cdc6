/*
 * When each build was sampled within a pack's entry, which orders the builds of one hour. A label holds that, so
 * releases that do not know it still read the pack, and keep it when they compact.
 */
#pragma once

#include "fleet/store/catalog.h"

/* No agent's label can have this name. It is no part of the set of labels that an entry stands for. */
#define BUILD_TIMES_LABEL "build times"

struct build_time {
    uint64_t module, unused_key;
    struct build_id_text id;
    struct time_range seen;
};

typedef MAP(struct build_time) build_times;

/* From the start of the first window with samples in that build to the end of the last. */
struct time_range build_times_find(const struct counts_entry *entry, const struct build_id *id);
/* Notes the builds of the entry that was just added to the sum. */
void build_times_add(build_times *times, const struct counts_sum *sum, const struct counts_entry *entry);
/* Appends the label's value for the entry that holds the sum. It is empty if all builds span that entry. */
void build_times_write(const build_times *times, const struct counts_entry *total, struct buffer *text);
