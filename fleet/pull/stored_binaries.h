/* Fetches the binaries that some counts need, and holds them open for the conversion. */
#pragma once

#include "binary/held_files.h"
#include "counts/counts.h"
#include "fleet/store/store.h"

struct stored_binary {
    const char *build_id, *path;
    bool has_debug_info;
    bool has_marks; /* that the conversion used */
};

typedef VECTOR(struct stored_binary) stored_binary_list;

/* NULL if it has none. */
struct stored_binary *stored_binary_find(const stored_binary_list *list, const char *id);

struct binary_request {
    const char *temporary_folder;
    bool strict;           /* damage is an error */
    bool needs_debug_info; /* or else symbols are of use too */
    bool with_system_libraries;
    const stored_binary_list *pinned; /* if not NULL, what has been added to the store since this list is not used */
};

/* All zeros is empty. */
struct stored_binaries {
    struct held_files held;
    stored_binary_list list;
    struct arena arena;
};

/* A binary that the store lacks is no error. The files have no names, so nothing is left behind. */
MUST_USE struct error *stored_binaries_fetch(struct stored_binaries *binaries, struct store *store,
                                             const struct counts *counts, const struct binary_request *request,
                                             struct warnings *warnings);
void stored_binaries_deinit(struct stored_binaries *binaries);
