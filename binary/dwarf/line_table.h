/* .debug_line, for DWARF 2 to 5. libdw refuses a whole table if one discriminator passes 24 bits. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "binary/dwarf/source_map.h"

struct line_sections {
    struct byte_span line, line_str, str;
};

struct line_file {
    const char *name; /* NULL for the unused number 0 before DWARF 5 */
    uint64_t directory;
    const char *path; /* joined on first use */
};

/* One unit's header. It borrows the sections. */
struct line_table {
    uint16_t version;
    uint8_t offset_size, instruction_length, line_range, opcode_base;
    int8_t line_base;
    bool rows_begin_statements;    /* unless the program says otherwise */
    const uint8_t *operand_counts; /* of opcodes from 1 */
    const char *unit_directory;
    string_list directories;
    VECTOR(struct line_file) files;
    struct cursor program;
};

/* The row that holds for a stretch of code. */
struct line_span {
    uint64_t start, end;
    uint32_t file, line, discriminator, column;
};
typedef VECTOR(struct line_span) line_spans;

/* A row that begins a statement, or that holds for no code since another follows it at the same address. */
struct line_marker {
    uint64_t address;
    uint32_t view; /* its place among the rows at that address, from 0 */
    uint32_t file, line, column;
    bool begins_statement; /* false throughout a table whose rows all claim to */
};
typedef VECTOR(struct line_marker) line_markers;

/* unit_directory may be NULL. Call line_table_deinit() even after a failure. */
MUST_USE struct error *line_table_init(struct line_table *table, const struct line_sections *sections, uint64_t offset,
                                       const char *unit_directory);
void line_table_deinit(struct line_table *table);
/* A file's full path, kept in the sections or the arena. NULL if there is no such file. */
const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena);

/*
 * Gives the sorted, disjoint spans that touch the sorted, disjoint `wanted`. As in LLVM, the last row at an address
 * holds, and of overlapping sequences the one that ends first. Sequences of discarded code are left out. The
 * markers within `wanted` are sorted by address and view; pass NULL to do without.
 */
MUST_USE struct error *line_table_spans(const struct line_table *table, const struct binary *binary,
                                        const struct address_range *wanted, size_t count, line_spans *spans,
                                        line_markers *markers);

/* A part of the program that can run alone, and its first row. */
struct line_sequence {
    uint64_t start;
    uint32_t file, line;
    struct cursor program;
};
typedef VECTOR(struct line_sequence) line_sequences;

/* Those of code that was kept, sorted by start. */
MUST_USE struct error *line_table_sequences(const struct line_table *table, const struct binary *binary,
                                            line_sequences *sequences);
