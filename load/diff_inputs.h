/* Reads the two inputs of `diff`, of any kinds, and brings them to a form in which they can be compared. */
#pragma once

#include "cli/shared/view_inputs.h"
#include "emit/overview/diff_overview.h"

/* Fills in the comparison, ready to be judged, and all but the work of both runs. */
MUST_USE struct error *diff_inputs_read(const struct view_settings *settings, string_list paths,
                                        struct comparison *comparison, struct diff_run *runs,
                                        struct warnings *warnings);
