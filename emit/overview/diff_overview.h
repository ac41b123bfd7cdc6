/* What `diff` prints, for people or as JSON. */
#pragma once

#include "base/buffer.h"
#include "views/diff/sides.h"

/* `runs` has one for each side. JSON also holds the warnings' first lines. */
void diff_overview_write(const struct comparison *comparison, const struct diff_run *runs,
                         const struct warnings *warnings, bool as_json, struct buffer *text);
