/* What a recording says about itself: events, build IDs and the machine. A pipe has it in records, a file around them.
 */
#pragma once

#include "base/cursor.h"
#include "collect/perf_data/events.h"
#include "collect/recording.h"

/* Set `info`, and leave the rest zero. Owns the events and strings that it puts there. */
struct metadata {
    struct recording_info *info;
    struct event_table table;
    struct arena strings;
};

MUST_USE struct error *metadata_add_event(struct metadata *metadata, const void *attr, size_t attr_size,
                                          struct cursor ids);
bool metadata_wants_feature(uint64_t feature);
/* A damaged feature or record is counted in the info's losses. Unknown ones are ignored. */
void metadata_read_feature(struct metadata *metadata, uint64_t feature, struct cursor content);
MUST_USE struct error *metadata_read_record(struct metadata *metadata, struct perf_event_header header,
                                            struct cursor body);
void metadata_deinit(struct metadata *metadata);
