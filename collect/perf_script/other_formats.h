/* Tells the user what an input is that holds no records. */
#pragma once

#include "base/input.h"

/* What the first bytes look like, as in "an ELF binary". `certain` is set if there is no point in reading on. */
const char *other_format_guess(struct byte_span start, bool *certain);
RETURNS_ERROR struct error *other_format_error(const char *name, const char *guess);
