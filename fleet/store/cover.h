/* One pack and the windows that are not in it, which together hold each window of a listed partition once. */
#pragma once

#include "fleet/store/catalog.h"

/* A window or a pack that has been fetched. All zeros is empty, and loading again reuses the buffer. */
struct loaded_object {
    struct buffer bytes;
    struct byte_span mapping; /* of a temporary file, in place of `bytes` */
    struct counts_file file;
};

struct load_options {
    bool checks_key; /* each frame has a checksum of its own; this also holds all bytes against the one in the key */
    const char *scratch; /* a folder in which packs are kept, or NULL for memory */
};

/*
 * Fails if the store does, with ENOENT for an object that has gone. What is wrong with the object itself is put in
 * `damage`.
 */
MUST_USE struct error *object_load(struct store *store, const char *key, struct load_options options,
                                   struct loaded_object *object, struct error **damage);
/* Opens a temporary file that holds the object of that key. */
MUST_USE struct error *object_map(int descriptor, const char *key, struct loaded_object *object, struct error **damage);
/* The ID that a key would give the file's content. */
MUST_USE struct error *object_id_of_file(int descriptor, struct window_id *id);
/* Takes an entry that has been read out of memory, if the object is in a file. It can be read again. */
void object_release_entry(const struct loaded_object *object, const struct counts_entry *entry);
void loaded_object_deinit(struct loaded_object *object);

struct entry_visitor {
    void *context;
    void (*visit)(void *context, const struct counts_entry *entry, const struct counts *counts);
};

/* Decodes all of every entry. The visitor may be NULL. */
MUST_USE struct error *object_check_entries(const struct loaded_object *object, const struct entry_visitor *visitor);

struct cover_window {
    const char *key;
    bool is_in_other_pack;
};

struct cover_damage {
    const char *key;
    struct error *error;
};

/* Borrows the partition's keys. All zeros is empty. */
struct cover {
    const char *pack_key; /* or NULL */
    struct loaded_object pack;
    VECTOR(struct cover_window) windows; /* in the order of their keys */
    VECTOR(struct cover_damage) damaged; /* packs, which were left out of the choice */
    uint64_t unreachable;                /* windows that only other packs hold */
};

/* Lists the partition again for as long as it changes under the choice. */
MUST_USE struct error *cover_find(struct store *store, struct partition *partition, struct load_options options,
                                  struct cover *cover);
/* Says that `unreachable` is not 0. */
RETURNS_ERROR struct error *cover_explain_unreachable(const struct cover *cover);
void cover_deinit(struct cover *cover);

enum {
    PARTITION_MOST_ATTEMPTS = 50
};

RETURNS_ERROR struct error *partition_keeps_changing(const struct partition *partition);
