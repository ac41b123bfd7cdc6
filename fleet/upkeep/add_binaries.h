/* Stores the programs, libraries and debug files that a build supplies. */
#pragma once

#include "fleet/store/binaries.h"

/* Finds a file that cannot be added, before a store is made for it. */
MUST_USE struct error *add_binaries_check(string_list files);
/* Also adds what those need, where it is found. A debug file without a build ID follows its binary. Appends what was
 * done to `text`. */
MUST_USE struct error *add_binaries(struct store *store, string_list files, const char *scratch, bool as_json,
                                    struct buffer *text, struct warnings *warnings);
