/* The attrs of a recording and their IDs: all that is needed to decode its records. All zeros is an empty table. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "collect/sample.h"

#include <linux/perf_event.h>

struct stored_event {
    struct event event;
    struct perf_event_attr attr;
};

struct event_id {
    uint64_t id, unused;
    struct stored_event *event;
};

struct event_table {
    VECTOR(struct stored_event *) events; /* the events themselves never move */
    MAP(struct event_id) ids;
    struct arena arena;
};

/* perf's usual name for an event that the kernel defines, or NULL. Each type's numbers have no gaps. */
const char *event_generic_name(uint32_t type, uint64_t config);
/* Takes an attr of any version, and names the event after it. */
MUST_USE struct error *event_table_add(struct event_table *table, const void *attr, size_t attr_size,
                                       struct stored_event **event);
void event_table_add_id(struct event_table *table, struct stored_event *event, uint64_t id);
/* NULL for an unknown ID. */
struct stored_event *event_table_find(const struct event_table *table, uint64_t id);
/* Copies the name, and ignores an empty one. */
void event_table_rename(struct event_table *table, struct stored_event *event, const char *name);
void event_table_deinit(struct event_table *table);
