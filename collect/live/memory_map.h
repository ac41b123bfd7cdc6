/* A running process's mappings, as /proc/PID/maps lists them. */
#pragma once

#include "base/buffer.h"
#include "collect/live/sink.h"

#include <sys/types.h>

struct listed_mapping {
    struct mmap2_record record; /* its pid is that of the thread that was read */
    const char *path;           /* as the kernel would record it */
};

/* All zeros is empty. */
struct memory_map {
    VECTOR(struct listed_mapping) mappings; /* by address */
    struct buffer text;
};

/* Leaves the map empty if the thread has ended. */
void memory_map_read(struct memory_map *map, pid_t tid);
/*
 * Whether an anonymous mapping of the map holds code that was moved there from a file, whose other segments lie around
 * it. If so, *original is the mapping that it replaced.
 */
bool memory_map_find_original(const struct memory_map *map, const struct listed_mapping *copy,
                              struct listed_mapping *original);
void memory_map_deinit(struct memory_map *map);
