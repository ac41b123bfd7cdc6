/* The part of a source map that comes from one compilation unit. */
#pragma once

#include "binary/dwarf/twin_reader.h"

struct source_unit {
    Dwarf_Off die_offset;
    u64_vector addresses; /* sorted: the wanted ones that this unit answers for */
    VECTOR(struct source_function *) functions;
    address_ranges code; /* of all functions that the search for those came across */
    bool wants_names;    /* it then has no addresses, and lists all functions with code in `names` */
    string_list names;
    const struct twin_search *twin_search; /* if set, it has no addresses either, and fills in `twins` */
    struct twin_findings twins;
    struct split_unit split; /* holds the names of a split unit's functions */
    bool lacks_declarations; /* clang left out functions' first lines, as -gline-tables-only alone makes it do */
    struct damaged_names damaged_names;
    struct error *damage; /* why the unit could not be read; it then has no functions */
};

/* Finds and describes the functions that hold the unit's addresses. Fails only where a limit is passed. */
MUST_USE struct error *source_unit_read(struct source_unit *unit, const struct debug_file *file, Dwarf *handle,
                                        struct arena *arena);
/* What `lacks_declarations` would say of the unit with this root. */
bool source_unit_lacks_declarations(Dwarf_Die *root);
void source_unit_deinit(struct source_unit *unit);
