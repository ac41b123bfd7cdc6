/* Packs the units of .dwo and object files into one .dwp file, with the sections that a profile needs. */
#pragma once

#include "binary/dwarf/debug_parts.h"

/* Writes the loose units into an empty file, with one of them in memory at a time. */
MUST_USE struct error *debug_package_write(const struct debug_parts *parts, int descriptor);
