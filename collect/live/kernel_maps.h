/* Where the running kernel and its modules lie, named as perf names them. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

struct kernel_map {
    uint64_t start, length, offset;
    char *path;
    struct build_id build_id;
};

typedef VECTOR(struct kernel_map) kernel_maps;

/* Reads proc/ and sys/ below `root`, which is "" for the running kernel. Fails if the kernel hides its addresses. */
MUST_USE struct error *kernel_maps_read(kernel_maps *maps, const char *root);
/* The same without the slow search for the end of the kernel's code: its map reaches to the next one. */
MUST_USE struct error *kernel_maps_read_starts(kernel_maps *maps, const char *root);
void kernel_maps_deinit(kernel_maps *maps);
