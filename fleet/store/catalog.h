/* Reads each window of a store exactly once, whether it lies alone or in a pack, and while others compact. */
#pragma once

#include "counts/file/counts_file.h"
#include "fleet/store/store.h"

/* Nanoseconds since 1970. An `until` of 0 is no limit. */
struct time_range {
    uint64_t since, until;
};

static inline void time_range_widen(struct time_range *range, struct time_range other)
{
    range->since = MIN_OF(range->since, other.since);
    range->until = MAX_OF(range->until, other.until);
}

/* One service, hour and lane, as listed: what is compacted together, and what a reader's thread takes at a time. */
struct partition {
    char *service;
    uint64_t hour; /* its start */
    unsigned lane;
    stored_objects windows, packs;
};

typedef VECTOR(struct partition) partitions;

/* Appends their names, sorted. */
MUST_USE struct error *catalog_services(struct store *store, string_vector *services);
/* The same, or only the one that is named. It is an error if the store does not have that. */
MUST_USE struct error *catalog_chosen_services(struct store *store, const char *name, string_vector *services);
/* Appends, in order of time, those that may hold windows of the range. Lists only those days. */
MUST_USE struct error *catalog_partitions(struct store *store, const char *service, struct time_range range,
                                          partitions *found, struct warnings *warnings);
void partitions_deinit(partitions *all);

struct loaded_object;

struct partition_reader {
    void *context;
    /* Its file's name is its key. It is valid during the call, which releases each entry that it has read. An error
     * ends the reading. */
    struct error *(*object)(void *context, const struct loaded_object *object);
    /* An object that cannot be opened, or is of a newer version. Takes the error; returns it to end the reading. */
    struct error *(*damaged)(void *context, const char *key, struct error *error);
    /* A compaction took objects away meanwhile: forget what was given of this partition, as it is read again. */
    void (*restart)(void *context);
    const char *scratch; /* a folder in which a large pack is kept, or NULL for memory */
};

/* Gives objects that together hold each window of the partition once. It may list the partition again. */
MUST_USE struct error *partition_read(struct store *store, struct partition *partition,
                                      const struct partition_reader *reader);
/* Replaces the partition's lists with what is there now. */
MUST_USE struct error *partition_list(struct store *store, struct partition *partition);
MUST_USE struct error *partition_list_packs(struct store *store, struct partition *partition);
