/* A binary's debug sections, decompressed once and shared by any number of libdw handles. */
#pragma once

#include "binary/binary.h"
#include "binary/line_table.h"

#include <elfutils/libdw.h>

/* All zeros is closed. */
struct debug_file {
    const struct binary *binary;
    Elf *elf;
    VECTOR(void *) decompressed;
    VECTOR(Dwarf *) handles; /* one for each worker, since a handle is not safe across threads */
    struct line_sections lines;
};

/* Opens one handle. Call debug_file_deinit() even after a failure. */
MUST_USE struct error *debug_file_open(struct debug_file *file, const struct binary *binary);
/* Opens handles until there are `count`. No other thread may use the file meanwhile. */
MUST_USE struct error *debug_file_reserve_handles(struct debug_file *file, size_t count);
void debug_file_deinit(struct debug_file *file);
/* This thread's last libdw failure. */
RETURNS_ERROR struct error *error_from_libdw(const char *what);
