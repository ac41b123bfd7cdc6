/* Finds where a new profile's functions are defined, and marks those places. */
#pragma once

#include "convert/select/subject.h"

/* Sets profile->source_marks if they suit it. Files that are missing, or newer than their binary, get no marks. */
void source_marks_make(struct profile *profile, const struct selection *selection, const char *directory);
/* Notes which of the binaries are programs, for either compiler. */
void program_marks_make(struct profile *profile, const struct selection *selection);
/* Gives an empty profile both kinds of marks, for all of a binary's functions. These are found by file and line. */
MUST_USE struct error *marks_make_of_binary(struct profile *marked, const struct binary *binary, const char *directory);
