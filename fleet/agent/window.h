/* The counts of the open window, a group at a time, and the objects that they become. This decides what is stored. */
#pragma once

#include "fleet/agent/clock_mark.h"
#include "fleet/agent/mapped_files.h"
#include "fleet/agent/members.h"
#include "lbr/counter.h"

/* The event that rates_add_clock() adds. Its samples only tell CPU time. */
#define WINDOW_CLOCK_NAME "agent-clock"

struct group_counts {
    struct counter *counter; /* NULL before the first sample */
    uint64_t clock_time;
};

/* Set the flags; the rest starts as zeros. */
struct window {
    bool keeps_call_stacks, keeps_paths;
    VECTOR(struct group_counts) groups; /* numbered as the members' */
};

/* A window of one service, as it is stored. */
struct window_object {
    char *key;
    struct buffer bytes;
    uint64_t samples, unplaced; /* the latter lie in no known mapping */
    struct clock_mark clock;    /* not yet in the key and the bytes */
};

typedef VECTOR(struct window_object) window_objects;

struct window_facts {
    uint64_t start, end; /* nanoseconds since 1970 */
    const struct recording_info *info;
    const struct members *members;
    const struct mapped_files *files;
};

/* `call` may be NULL. */
void window_add(struct window *window, size_t group, const struct view *view, const struct sample *sample,
                const struct sampled_call *call);
/* Appends an object for each service that has samples, and leaves the window empty. */
void window_finish(struct window *window, const struct window_facts *facts, window_objects *objects);
void window_deinit(struct window *window);
void window_object_deinit(struct window_object *object);
