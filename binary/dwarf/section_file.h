/* The debug sections of any ELF file, decompressed. It keeps no descriptor, so thousands can be open. */
#pragma once

#include "binary/dwarf/line_table.h"

#include <elfutils/libdw.h>

/* No valid section grows more: zstd needs 4 bytes for a block of 128 KiB, and zlib far more. */
enum {
    SECTION_MOST_GROWTH = 32768
};

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */

/* All zeros is closed. Once open, it is safe to read from many threads. */
struct section_file {
    Elf *elf;
    VECTOR(struct debug_section) sections; /* a name can occur more than once */
    VECTOR(void *) decompressed;
};

struct debug_section {
    const char *kind; /* "line" for both .debug_line and .zdebug_line; "info.dwo" for .debug_info.dwo */
    struct byte_span content;
};

/* Call section_file_deinit() even after a failure. */
MUST_USE struct error *section_file_open(struct section_file *file, int descriptor);
/* With sections of one kind, so that no other is decompressed. */
MUST_USE struct error *section_file_open_only(struct section_file *file, int descriptor, const char *kind);
MUST_USE struct error *section_file_open_path(struct section_file *file, const char *path);
/* The first of its kind. Size 0 if there is none. */
struct byte_span section_file_find(const struct section_file *file, const char *kind);
struct line_sections section_file_lines(const struct section_file *file);
void section_file_deinit(struct section_file *file);

/* A libdw handle on sections that may come from several files, or be parts of sections. All zeros is closed. */
struct section_view {
    void *image;
    Elf *elf;
    Dwarf *handle;
};

/* Borrows the contents. Call section_view_deinit() even after a failure. */
MUST_USE struct error *section_view_open(struct section_view *view, const struct debug_section *sections, size_t count);
void section_view_deinit(struct section_view *view);
