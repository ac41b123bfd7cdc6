/* The binaries of a store: each once as it ran, and once with its debug info if the build supplies that. */
#pragma once

#include "base/build_id.h"
#include "binary/held_files.h"
#include "fleet/store/store.h"

/* Stores an open ELF file under its build ID or code hash, unless it is there. Needs no right but to write. */
MUST_USE struct error *binaries_put(struct store *store, int descriptor, const char *name);

/*
 * Adds a build to `held`, with all that a profile of it needs, in files without names in the folder `scratch`. Nothing
 * is added if the store lacks its code. A damaged copy is an error with system_code EBADMSG. The keys of the sound
 * objects that were read are appended to `sound`, unless that is NULL.
 */
MUST_USE struct error *binaries_fetch(struct store *store, const struct build_id *id, const char *scratch,
                                      struct held_files *held, string_vector *sound);

#define BINARIES_PREFIX "binaries/"

/* Of the first three, each holds all that the one before it does. */
enum copy_kind {
    COPY_STRIPPED,
    COPY_WITH_SYMBOLS,
    COPY_WITH_DEBUG_INFO,
    COPY_OF_DEBUG_INFO,  /* without the code */
    COPY_OF_SPLIT_UNITS, /* a .dwp file; a build can have several */
    COPY_KIND_COUNT,
};

struct binary_key {
    struct build_id id, checksum;
    enum copy_kind kind;
    bool is_code_hash; /* set only by binary_key_of() */
};

/* False for a key that is not a binary's. */
bool binary_key_parse(const char *key, struct binary_key *parts);
/* "full", and so on. */
const char *copy_kind_name(enum copy_kind kind);
/* Gives all but the checksum. For a debug file without a build ID, `parts->id` is given. */
MUST_USE struct error *binary_key_of(int descriptor, const char *name, struct binary_key *parts);
/* The same for a file that is to be found under `id`, whatever it says itself. */
MUST_USE struct error *binary_key_of_part(int descriptor, const char *name, const struct build_id *id,
                                          struct binary_key *parts);
/* The same as binaries_put(), with a key from one of those. */
MUST_USE struct error *binaries_put_as(struct store *store, int descriptor, const char *name, struct binary_key *parts,
                                       bool *was_there);
/* Fetches one object into an open file. If it does not have the checksum in its key, that is put in `damage`. */
MUST_USE struct error *binaries_get_checked(struct store *store, const char *key, int descriptor,
                                            struct error **damage);
