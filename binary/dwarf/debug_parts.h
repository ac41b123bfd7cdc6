/* The other files that a binary's debug info continues in, found as a conversion would find them. */
#pragma once

#include "binary/dwarf/debug_file.h"

/* All zeros is empty. */
struct debug_parts {
    struct debug_file file;        /* tells of the supplement */
    string_list packages;          /* the paths of the .dwp files that hold some unit */
    VECTOR(Dwarf_Die) loose_units; /* skeletons whose other half is in a .dwo or object file */
    struct error *lack;            /* why a profile would miss some or all of the code, or NULL */
};

/* The ID of the file that dwz shares between binaries. Of size 0 if the binary has none. */
struct build_id debug_parts_supplement_id(const struct binary *binary);
/* False if all debug info is in one file. It reads little, whatever the size of that. */
bool debug_parts_may_exist(const struct binary *binary);
/* For a binary that has debug info. Borrows it. */
void debug_parts_find(struct debug_parts *parts, const struct binary *binary);
void debug_parts_deinit(struct debug_parts *parts);
