/* Turns the DIE of a function or an inlined call into a source frame. */
#pragma once

#include "base/map.h"
#include "binary/dwarf/split_unit.h"

/* What a DIE says of its function, itself or through the DIEs that it refers to. */
struct declaration {
    const char *linkage_name, *name, *file;
    uint32_t line;
    bool has_file, has_line, is_cxx;
    bool lost_linkage_name, lost_name; /* it has one, which cannot be read */
};

/* Counts of frames whose names could not be read. */
struct damaged_names {
    size_t mended; /* from the symbol table */
    size_t lost;
};

struct known_declaration {
    uint64_t die, unused;
    struct declaration declaration;
};

struct known_table {
    uint64_t unit, unused;
    struct line_table *table;
};

/* One for each unit being read. Set the first three members; the rest start as zeros. */
struct frame_reader {
    const struct debug_file *file;
    Dwarf *handle;
    struct arena *arena;            /* receives the frames and paths */
    const struct split_unit *split; /* NULL unless the unit is split */
    struct damaged_names damaged_names;
    MAP(struct known_declaration) declarations;
    MAP(struct known_table) tables; /* more than one where references cross units, as after LTO */
};

/*
 * Reads the header of the line table that `unit` names, and takes the file numbers in `tree` to mean that table. The
 * two differ for split DWARF. *table is NULL if the unit has none, and lasts as long as the reader.
 */
MUST_USE struct error *frame_reader_open_table(struct frame_reader *reader, Dwarf_Die *unit, Dwarf_CU *tree,
                                               struct line_table **table);
const struct source_frame *frame_reader_read(struct frame_reader *reader, Dwarf_Die *die,
                                             const struct source_frame *caller);
/* As die_ranges(), for whole and split units alike. */
MUST_USE struct error *frame_reader_extents(const struct frame_reader *reader, Dwarf_Die *die, address_ranges *ranges);
/* The same without the empty ones. */
MUST_USE struct error *frame_reader_ranges(const struct frame_reader *reader, Dwarf_Die *die, address_ranges *ranges);
void frame_reader_deinit(struct frame_reader *reader);
