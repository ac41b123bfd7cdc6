/* For a --binary that names only a separate debug file: the code has to come from the binary that ran. */
#pragma once

#include "convert/select/subject.h"

/* Replaces a debug file by the recorded binary, joined with it. Leaves any other binary as it is. */
MUST_USE struct error *debug_only_join_code(struct binary **binary, const struct conversion *conversion);
