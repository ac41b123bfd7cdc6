/* A binary's debug sections, wherever they are kept, decompressed once and shared by any number of libdw handles. */
#pragma once

#include "binary/binary.h"
#include "binary/dwarf/section_file.h"

/* All zeros is closed. */
struct debug_file {
    const struct binary *binary;
    struct section_file main;
    VECTOR(Dwarf *) handles; /* one for each worker, since a handle is not safe across threads */
    struct line_sections lines;
    struct section_file supplement; /* what dwz moved out of several binaries; may be closed */
    char *supplement_path;
    VECTOR(struct section_view) supplement_views; /* one for each handle */
    VECTOR(struct debug_package) packages;
};

/* A .dwp file that may hold the binary's split units. */
struct debug_package {
    char *path;
    struct section_file file;
    struct error *damage;
};

/* Opens one handle. Call debug_file_deinit() even after a failure. */
MUST_USE struct error *debug_file_open(struct debug_file *file, const struct binary *binary);
/* Opens handles until there are `count`. No other thread may use the file meanwhile. */
MUST_USE struct error *debug_file_reserve_handles(struct debug_file *file, size_t count);
void debug_file_deinit(struct debug_file *file);
/* This thread's last libdw failure. */
RETURNS_ERROR struct error *error_from_libdw(const char *what);
