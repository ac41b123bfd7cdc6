/* The binaries of a store: each once as it ran, and once with its debug info if the build supplies that. */
#pragma once

#include "base/build_id.h"
#include "fleet/store.h"

/* A hash of the code of an open ELF file, which stripping does not change. It stands in for a missing build ID. */
MUST_USE struct error *binary_code_hash(int descriptor, const char *name, struct build_id *hash);
/* Stores an open ELF file under its build ID or code hash, unless it is there. Needs no right but to write. */
MUST_USE struct error *binaries_put(struct store *store, int descriptor, const char *name, bool *was_there);

/* Local files, which the caller frees. Either is NULL if the store has none. */
struct fetched_binary {
    char *path;       /* with the code; the copy with debug info if there are two */
    char *debug_path; /* a file of debug info alone */
};

/* Checks what it fetches, and writes it below `directory`, with `name` as the file's name. */
MUST_USE struct error *binaries_fetch(struct store *store, const struct build_id *id, const char *name,
                                      const char *directory, struct fetched_binary *fetched);
