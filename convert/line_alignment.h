/* Finds the lines of a function in a later version of its file. Lines are compared by their hashes. */
#pragma once

#include "base/vector.h"

typedef VECTOR(uint32_t) line_hashes;

#define LINE_GONE SIZE_MAX

/* White space does not count. */
uint32_t line_hash(const char *line);
/*
 * Sets, for each old line, the index of the same or an edited line in `file`, or LINE_GONE. The function used to start
 * at `old_index`, which settles ties. False if too little of it is left to tell.
 */
bool lines_align(const line_hashes *old, size_t old_index, const line_hashes *file, size_t *places);
