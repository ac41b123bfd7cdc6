/* Where a program's main function is defined. */
#pragma once

#include "binary/binary.h"

/* The source's path, to be freed. NULL for a library, and if the debug info does not say. */
char *main_source_find(const struct binary *binary);
