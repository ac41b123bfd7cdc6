/* MD5, by which LLVM names functions. Not for security. */
#pragma once

#include "base/macros.h"

/* The digest's first 8 bytes as a little-endian number: of a function's name, its GUID. */
uint64_t md5_low_64(const void *bytes, size_t size);
