/* Names for places in the kernel, from /proc/kallsyms. */
#pragma once

#include "base/interner.h"
#include "counts/counts.h"

struct kernel_place {
    uint64_t module, place;
    const char *name; /* or NULL */
};

/* All zeros is empty. Put the places that need names, then read. */
struct kernel_names {
    MAP(struct kernel_place) places;
    struct interner names;
};

/* Reads proc/ and sys/ below `root`. Only places in modules with the same build ID there get a name. */
void kernel_names_read(struct kernel_names *names, const char *root);
void kernel_names_deinit(struct kernel_names *names);
