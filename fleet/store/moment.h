/* Points in time as people write them. All numbers are nanoseconds since 1970. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Takes "now", an age such as 7d or 1h30m, a UTC date, an RFC 3339 time, or @SECONDS. */
MUST_USE struct error *moment_parse(const char *text, uint64_t now, uint64_t *moment);
/* As 2026-03-01T12:00:00Z. */
struct short_text moment_format(uint64_t moment);
