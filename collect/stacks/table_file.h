/* The unwind tables for stacks that a recording stores whole. */
#pragma once

#include "base/build_id.h"
#include "binary/unwind/unwind_table.h"

/* NULL if the file cannot be read, or is another build than `id`, where that is known. */
struct unwind_table *table_file_open(const char *path, const struct build_id *id);
