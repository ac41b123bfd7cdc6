/* Joins one function's tree of inlined calls with its line rows. */
#pragma once

#include "binary/dwarf/frame_reader.h"

struct function_reader {
    struct frame_reader frames;
    struct line_table *table; /* NULL if the unit has none */
    line_spans lines;
    line_markers markers; /* only if is_from_gcc */
    bool is_from_gcc;
    bool too_deep; /* whether the failure was that of passing SOURCE_MOST_INLINE_DEPTH */
};

/* Fills in all but what the unit gives. The caller frees the function's vectors, even after a failure. */
MUST_USE struct error *function_reader_read(struct function_reader *reader, Dwarf_Die *die,
                                            struct source_function *function);
