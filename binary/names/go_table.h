/* The table of functions, lines and inlined calls that Go's runtime needs, so stripping leaves it. Go 1.18 and later.
 */
#pragma once

#include "base/arena.h"
#include "binary/dwarf/source_map.h"

/* Borrows its bytes. All zeros is empty. */
struct go_table {
    struct byte_span names, units, files, values, functions;
    size_t count;
    uint8_t instruction_unit, address_size;
    bool has_first_lines; /* since Go 1.20 */
    /* The table's header does not give these two. */
    uint64_t code_start;
    struct byte_span function_data; /* holds the inlined calls */
};

/* The bytes may go on past the table's end. False unless they start with one. */
bool go_table_parse(struct go_table *table, struct byte_span bytes);
/* False unless the binary has such a table. */
bool go_table_find(struct go_table *table, const struct binary *binary);

struct go_function {
    uint64_t start, end;
    const char *name;
    uint32_t offset;
};

/* If there is no function at the address, narrows `gap` to what the table leaves free around it. */
bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *function,
                          struct address_range *gap);
/* False if it has no lines. Otherwise the caller frees the vectors of `source`, whose frames lie in the arena. */
bool go_table_describe(const struct go_table *table, const struct go_function *function, struct arena *arena,
                       struct source_function *source);
