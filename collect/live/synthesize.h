/* Makes the records that the kernel would have written, had it been asked in time. */
#pragma once

#include "base/build_id.h"
#include "base/map.h"
#include "collect/live/kernel_maps.h"
#include "collect/live/sink.h"

#include <sys/types.h>

struct file_identity {
    uint64_t device, inode;
    struct build_id build_id;
};

struct synthesizer {
    const struct record_sink *sink;
    const struct live_event *event; /* the records are given as this event's */
    uint64_t time;                  /* of the records */
    MAP(struct file_identity) files;
};

/* The names of a running process's threads, and its executable mappings. */
MUST_USE struct error *synthesize_process(struct synthesizer *synthesizer, pid_t pid);
MUST_USE struct error *synthesize_kernel_map(const struct synthesizer *synthesizer, const struct kernel_map *map);
/* A mapping that is there only for its name: one byte, without access, in the page that no process can map. */
MUST_USE struct error *synthesize_mark(const struct synthesizer *synthesizer, pid_t pid, const char *name);
MUST_USE struct error *synthesize_loss(const struct synthesizer *synthesizer, uint64_t lost);
void synthesizer_deinit(struct synthesizer *synthesizer);
