/*
 * The other half of a skeleton unit, from a .dwp package, a .dwo file or an object file. libdw 0.188 reads only plain
 * .dwo files, so it is shown the unit's sections alone, with the unit's part of the binary's address table.
 */
#pragma once

#include "binary/dwarf/debug_formats.h"

/* All zeros is closed. */
struct split_unit {
    struct section_file file; /* closed if the unit is in a package */
    const struct debug_package *package;
    uint64_t id;
    struct byte_span parts[SPLIT_PART_COUNT];
    struct section_view view;
    struct range_lists ranges;
    Dwarf_Die root;
};

/* The file that a skeleton names, or NULL for a unit that is whole. */
const char *split_unit_name(Dwarf_Die *unit);
/* Call split_unit_deinit() even after a failure. The error's details hold the remedy. */
MUST_USE struct error *split_unit_open(struct split_unit *split, const struct debug_file *file, Dwarf_Die *skeleton);
/* In place of die_ranges(), which lacks the skeleton's base address. */
MUST_USE struct error *split_unit_ranges(const struct split_unit *split, Dwarf_Die *die, const struct binary *binary,
                                         address_ranges *ranges);
void split_unit_deinit(struct split_unit *split);
