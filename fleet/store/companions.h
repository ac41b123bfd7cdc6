/*
 * What a profile needs beside a binary: its debug file, its split units, its dwz supplement and, if BOLT rewrote it,
 * the original with all of those. They are sought where a conversion seeks them.
 */
#pragma once

#include "binary/binary.h"
#include "fleet/store/binaries.h"

/* An open file, and where it belongs in a store. */
struct companion {
    int descriptor;
    char *name;
    struct binary_key key; /* without its checksum */
    uint64_t modified;     /* before the key was read */
};

/* It has no name or key yet. */
struct companion companion_of(int descriptor);
/* As by cp. It then holds another build than its key says. */
bool companion_was_overwritten(const struct companion *file);

typedef VECTOR(struct companion) companions;

/* Zero is the default. */
struct companion_search {
    const char *root;            /* of the process that ran the binary */
    const char *scratch;         /* a folder for the package that is made of .dwo files */
    string_list named, packages; /* files that may belong to it: the .dwp files, and all others */
};

/*
 * Appends those that are found, also if it fails. `id` is the binary's in the store. `lack` may be NULL; else it tells
 * why they do not suffice, if they do not.
 */
MUST_USE struct error *companions_find(int descriptor, const char *path, const struct build_id *id,
                                       const struct companion_search *search, companions *found, struct error **lack);
/* Why `pull` cannot make a whole profile of a binary, or NULL. `held` has the files that may belong to it. The
 * system_code is ENODATA if there simply is no debug info. */
MUST_USE struct error *companions_lack(const struct held_files *held, const struct build_id *id, const char *path);
void companions_deinit(companions *all);
