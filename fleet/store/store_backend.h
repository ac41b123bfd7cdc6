/* What a kind of store provides. store.c has checked the keys and prefixes, and sorts the listings. */
#pragma once

#include "fleet/store/clock_watch.h"
#include "fleet/store/store.h"

#include <sys/types.h>

/* Bytes to write: in memory, or a range of a file. */
struct payload {
    const uint8_t *bytes; /* NULL for a file */
    int descriptor;
    uint64_t offset, size;
};

/* Where read bytes go: a buffer, or else a file. */
struct destination {
    struct buffer *buffer;
    int descriptor;
    uint64_t size;
};

struct store_backend {
    struct error *(*put)(struct store *store, const char *key, const struct payload *payload);
    struct error *(*get)(struct store *store, const char *key, struct destination *destination);
    /* Fills `folders` from one level if it is given, or else `objects` from all. */
    struct error *(*list)(struct store *store, const char *prefix, stored_objects *objects, string_vector *folders);
    struct error *(*remove)(struct store *store, const char *key);
    struct error *(*ask_time)(struct store *store, const char *key);
    void (*release)(struct store *store);
    void (*take_warnings)(struct store *store, struct warnings *warnings); /* may be NULL */
    bool guards_objects; /* none changes or decays unless its listed date does */
};

/* The first member of each kind's own struct. */
struct store {
    const struct store_backend *backend;
    char *url;
    struct clock_watch clock; /* each kind notes what it sees of the store's time */
};

MUST_USE struct error *directory_store_open(const char *path, bool creates, struct store **store);
/* `location` is what follows s3://. */
MUST_USE struct error *s3_store_open(const char *location, const struct store_options *options, struct store **store);

/* These three return 0 or an errno. A file that has become shorter than its payload gives ENODATA. */
int payload_read(const struct payload *payload, uint64_t position, void *bytes, size_t size);
int destination_clear(struct destination *destination);
int destination_append(struct destination *destination, const void *bytes, size_t size);
/* Whether both kinds of store can hold an object under this key. */
bool store_key_is_valid(const char *key);
uint64_t store_random(void);
