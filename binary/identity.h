/* What an open ELF file is, read in little memory and without a search for its debug info. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

struct binary_identity {
    struct build_id build_id;
    bool is_linked; /* a program, a library, or the debug file of one */
    bool has_code, has_symbols, has_debug_info;
    bool has_split_units, is_package; /* of a .dwo or object file, and of a .dwp file */
};

MUST_USE struct error *binary_identify(int descriptor, const char *name, struct binary_identity *identity);
/* A hash of the executable segments, which stripping does not change. */
MUST_USE struct error *binary_hash_segments(int descriptor, const char *name, struct build_id *hash);
/* The first `size` bytes of the SHA-256 of any file. */
MUST_USE struct error *binary_hash_file(int descriptor, const char *name, size_t size, struct build_id *hash);
