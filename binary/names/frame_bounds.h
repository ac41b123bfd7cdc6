/* The bounds of functions according to .eh_frame, which stripping leaves. */
#pragma once

#include "binary/dwarf/source_map.h"

typedef VECTOR(struct address_range) frame_bounds;

/* Sorted and disjoint. `address` is the section's own. Entries that cannot be read are left out. */
frame_bounds frame_bounds_parse(struct byte_span section, uint64_t address, size_t address_size);
