/* What a recording says about itself: events, build IDs and the machine. A pipe has it in records, a file around them.
 */
#pragma once

#include "base/cursor.h"
#include "collect/perf_data/events.h"
#include "collect/recording.h"

struct stored_pmu {
    uint64_t name_hash, unused_key;
    uint32_t type; /* as in perf_event_attr; 0 if it is not stated */
    uint32_t branch_depth;
    enum pmu_kind kind;
};

/* Set `info`, and leave the rest zero. Owns the events and strings that it puts there. */
struct metadata {
    struct recording_info *info;
    struct event_table table;
    MAP(struct stored_pmu) pmus;
    struct arena strings;
};

MUST_USE struct error *metadata_add_event(struct metadata *metadata, const void *attr, size_t attr_size,
                                          struct cursor ids);
bool metadata_wants_feature(uint64_t feature);
/* A damaged feature or record is counted in the info's losses. Unknown ones are ignored. */
void metadata_read_feature(struct metadata *metadata, uint64_t feature, struct cursor content);
MUST_USE struct error *metadata_read_record(struct metadata *metadata, struct perf_event_header header,
                                            struct cursor body);
/* Once all features are read: gives each event what they state of its PMU. */
void metadata_describe_events(struct metadata *metadata);
void metadata_deinit(struct metadata *metadata);
