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

/* Reads proc/ and sys/ below `root`, which is "" except in tests. Fails if the kernel hides its addresses. */
MUST_USE struct error *kernel_maps_read(kernel_maps *maps, const char *root);
void kernel_maps_deinit(kernel_maps *maps);
