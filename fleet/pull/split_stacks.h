/*
 * Keeps a store's call stacks apart by hour and by some labels, for a timeline. These take the place of the thread:
 * its ID is the hour since 1970, and its name has a line for each label's value.
 */
#pragma once

#include "counts/file/counts_file.h"
#include "fleet/pull/query.h"

/*
 * Adds the entry's stacks, and nothing else, to `split`. Samples without a stack get one of their leaf. Its tallies go
 * to `sliced` as slices, which no counts file holds.
 */
MUST_USE struct error *split_stacks_add(struct counts *split, struct counts *sliced, const struct counts_file *file,
                                        const struct counts_entry *entry, const struct query *query);
