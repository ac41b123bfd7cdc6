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

/* Reads proc/ and sys/ below `root`, which is "" for the running kernel. Fails if the kernel hides its addresses.
 * The search for the end of the kernel's code is slow. Without it, that map reaches to the next one. */
MUST_USE struct error *kernel_maps_read(kernel_maps *maps, const char *root, bool finds_end);
void kernel_maps_deinit(kernel_maps *maps);
