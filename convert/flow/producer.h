/* Which compiler built the code, going by the producer that its debug info names. */
#pragma once

#include "convert/flow/hot_code.h"

/* The major version of the GCC behind a DWARF producer string, or 0 for another compiler. */
unsigned gcc_release_of_producer(const char *producer);
unsigned clang_release_of_producer(const char *producer);
/* The same for the compiler that built most of the hot code. */
unsigned gcc_release_of_code(const struct hot_code *hot);
unsigned clang_release_of_code(const struct hot_code *hot);
