/* Finds the lines of a function in another build without their text: by the columns and calls of their code. */
#pragma once

#include "profile/edits/line_alignment.h"
#include "profile/edits/outline.h"

/*
 * Sets, for each offset up to the last old one, the new offset or LINE_GONE. Neither list may be empty. Returns how
 * many telling lines are found much as they were.
 */
size_t code_lines_align(const code_lines *old, const code_lines *new, size_t *places);
/* How many are neither the declaration nor a brace. */
size_t code_lines_telling(const code_lines *code);
bool code_lines_are_equal(const code_lines *old, const code_lines *new);
