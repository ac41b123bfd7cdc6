/* The brstack field: entries such as 0x401310/0x4012f0/P/-/-/22, perhaps with file names and further flags. */
#pragma once

#include "base/vector.h"
#include "collect/sample.h"

typedef VECTOR(struct branch) script_branches;

/* Where the first entry of a line starts, or NULL. */
const char *branch_text_find(const char *line);
/* Replaces the branches with those from here to the end of the line. Fails if any entry is damaged. */
bool branch_text_parse(const char *text, bool may_be_cut, script_branches *branches, size_t *untaken_count);
/* Whether a line in which no entry was found has entries that name symbols instead, as brstacksym prints them. */
bool branch_text_is_symbolic(const char *line);
