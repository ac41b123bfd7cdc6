/* Reading the tree of debugging information entries (DIEs), on top of libdw. */
#pragma once

#include "binary/dwarf/debug_file.h"

typedef VECTOR(struct address_range) address_ranges;

/* Replaces `ranges` with the DIE's, in the order stored, empty ones too, but none that the linker discarded. */
MUST_USE struct error *die_ranges(Dwarf_Die *die, const struct binary *binary, address_ranges *ranges);
void address_ranges_drop_empty(address_ranges *ranges);
/* Sorts, and joins ranges that overlap. */
void address_ranges_normalize(address_ranges *ranges);
/* NULL if the DIE itself has no such string. */
const char *die_string(Dwarf_Die *die, unsigned attribute);

/* Visits the DIEs under a root in order, without recursion, and reads none twice. Start it as {.die = root}. */
struct die_walk {
    Dwarf_Die die;
    size_t depth; /* 1 for the root's children */
    bool failed;
};

/* Moves on: into the children of the current DIE if `descend`, else past them. False at the end, or on failure. */
bool die_walk_next(struct die_walk *walk, bool descend);
