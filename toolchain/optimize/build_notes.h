/* The files of lines in a build's folder, through which `optimize` and its wrappers talk. wrapper.h names them. */
#pragma once

#include "base/vector.h"

void build_notes_add(const char *build, const char *name, const char *line);
/* No lines if the file is missing. */
string_vector build_notes_read(const char *build, const char *name);
