/* Finds the function, inlined or not, of each statement that GCC's line table marks. */
#pragma once

#include "binary/dwarf/line_table.h"

/* Where a range of an inlined call starts. It is empty if the call has only markers there. */
struct frame_start {
    uint64_t address;
    const struct source_frame *frame;
};
typedef VECTOR(struct frame_start) frame_starts;

/* A statement whose function is not known yet. */
struct marked_line {
    uint64_t address;
    const char *file; /* its base name */
    uint32_t line, column;
};
typedef VECTOR(struct marked_line) marked_lines;

/* Appends the markers in a range that begin statements. */
void statements_list(const line_markers *markers, struct line_table *table, struct arena *arena,
                     struct address_range range, marked_lines *lines);
/* Fills in the statements of a function that has its intervals. Sorts `starts`. */
void statements_place(const marked_lines *lines, frame_starts *starts, struct source_function *function);
