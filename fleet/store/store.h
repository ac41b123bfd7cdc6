/*
 * Objects under keys, in a directory or an S3 bucket. Keys are relative paths. An object appears whole or not at all,
 * and is listed as soon as it is written. Calls may come from several threads, and retry what is worth retrying.
 * An error's system_code is ENOENT for a missing object, and EACCES for what the credentials do not allow.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Where a role's credentials may come from. */
struct role_options {
    const char *token_file, *arn, *session_name, *sts_endpoint; /* of a web identity */
    const char *container_path, *container_url, *container_token_file, *container_token;
    const char *instance_endpoint, *instance_endpoint_mode;
    bool asks_instance;
};

/* What the environment says, which cli/ reads. Strings are NULL if unset, and store_open() copies them. */
struct store_options {
    const char *endpoint, *region;
    const char *access_key, *secret_key, *session_token;
    const char *credentials_file, *config_file, *profile; /* reread when they change */
    const char *ca_bundle;
    struct role_options role;
    uint64_t most_attempts; /* of a request; 0 for the default */
    bool creates;           /* a directory store that does not exist yet */
};

struct stored_object {
    char *key;
    uint64_t size;
    uint64_t stored; /* when, by the store's clock, in nanoseconds since 1970; 0 if unknown */
};

typedef VECTOR(struct stored_object) stored_objects;

struct store;

/* Contacts nobody. The error's system_code is ENXIO for a directory that does not exist. */
MUST_USE struct error *store_open(const char *url, const struct store_options *options, struct store **store);
const char *store_url(const struct store *store);
/* Durable on return. Writing a key again is harmless, since a key always gets the same bytes. */
MUST_USE struct error *store_put(struct store *store, const char *key, const void *bytes, size_t size);
/* The same for a whole file of any size, in little memory. An object that is there already may be left as it is. */
MUST_USE struct error *store_put_file(struct store *store, const char *key, int descriptor);
/* Replaces the buffer's content. */
MUST_USE struct error *store_get(struct store *store, const char *key, struct buffer *content);
/* Replaces the content of an open file, and leaves its position at the start. */
MUST_USE struct error *store_get_file(struct store *store, const char *key, int descriptor);
/* Appends all objects below a prefix, sorted by key. A prefix is empty or ends in a slash. */
MUST_USE struct error *store_list(struct store *store, const char *prefix, stored_objects *objects);
/* Appends the names of the folders right below a prefix, without slashes; all end up sorted and unique. Some may hold
 * no object. */
MUST_USE struct error *store_list_folders(struct store *store, const char *prefix, string_vector *names);
/* A missing object is no error. */
MUST_USE struct error *store_delete(struct store *store, const char *key);
/* Learns the store's time, as a write of that key would, and leaves nothing. It needs no right but that to write. */
MUST_USE struct error *store_ask_time(struct store *store, const char *key);
/* Moves over the troubles that have failed no call yet. The store may be NULL. */
void store_take_warnings(struct store *store, struct warnings *warnings);
void store_close(struct store *store);
void stored_objects_deinit(stored_objects *objects);
