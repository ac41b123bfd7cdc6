/* Merges old windows into packs, and deletes hours that are past their retention. It takes no lock: see docs/store.md.
 */
#pragma once

#include "fleet/store/store.h"

struct compact_options {
    const char *service;    /* NULL for all */
    uint64_t merge_before;  /* windows that began before this time are merged */
    uint64_t expire_before; /* hours that ended before this time are deleted */
    uint64_t now;           /* by the clock that gave those */
    uint64_t shard, shards; /* `shards` is at least 1 */
    size_t jobs;
    const char *scratch; /* a folder with room for three packs for each job */
};

struct compact_totals {
    uint64_t windows_merged, packs_written;
    uint64_t objects_replaced, objects_expired; /* both were deleted */
    uint64_t objects_damaged;                   /* these were left as they are */
    uint64_t partitions_failed;
};

/* A partition that fails does not stop the others, unless many do. The totals hold even after an error. */
MUST_USE struct error *compact_store(struct store *store, const struct compact_options *options,
                                     struct compact_totals *totals, struct warnings *warnings);
