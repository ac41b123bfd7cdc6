/* What a profile holds, in brief. */
#pragma once

#include "emit/profile/profile_file.h"

/* Appends lines for people, with names made printable, or one JSON document. */
void profile_overview_write(const struct profile *profile, enum profile_format format, bool as_json,
                            struct buffer *text);
