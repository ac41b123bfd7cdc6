#include "fleet/store/store_backend.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

int payload_read(const struct payload *payload, uint64_t position, void *bytes, size_t size)
{
    if (payload->bytes) {
        memcpy(bytes, payload->bytes + payload->offset + position, size);
        return 0;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(payload->descriptor, (char *)bytes + done, size - done, (off_t)(payload->offset + position + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return got ? errno : ENODATA;
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

int destination_clear(struct destination *destination)
{
    destination->size = 0;
    if (destination->buffer)
        destination->buffer->count = 0;
    else if (ftruncate(destination->descriptor, 0) != 0 || lseek(destination->descriptor, 0, SEEK_SET) != 0)
        return errno;
    return 0;
}

int destination_append(struct destination *destination, const void *bytes, size_t size)
{
    destination->size += size;
    if (!destination->buffer)
        return file_write_all(destination->descriptor, bytes, size);
    buffer_append(destination->buffer, bytes, size);
    return 0;
}

uint64_t store_random(void)
{
    uint64_t value;
    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value)
        return value;
    return hash_pair(clock_nanoseconds(CLOCK_REALTIME), (uint64_t)gettid());
}

bool store_key_is_valid(const char *key)
{
    for (;; key++) {
        size_t length = strcspn(key, "/");
        if (length <= 2 && strspn(key, ".") == length)
            return false;
        key += length;
        if (!*key)
            return true;
    }
}

static struct error *check_key(const char *key)
{
    return store_key_is_valid(key) ? NULL : error_new("'%s' cannot be the key of an object", key);
}

static struct error *check_prefix(const char *prefix)
{
    AUTO_FREE char *key = string_format("%skey", prefix);
    if (!*prefix || (text_ends_with(prefix, "/") && store_key_is_valid(key)))
        return NULL;
    return error_new("'%s' cannot be a folder of a store", prefix);
}

/* The length of the scheme if the text starts with "scheme://", or 0. */
static size_t scheme_length(const char *url)
{
    size_t length = strspn(url, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-");
    return text_starts_with(url + length, "://") ? length : 0;
}

static struct error *open_file_url(const char *rest, bool creates, struct store **store)
{
    if (strncasecmp(rest, "localhost/", strlen("localhost/")) == 0)
        rest += strlen("localhost");
    if (*rest != '/')
        return error_detail(error_new("a file:// store needs an absolute path on this machine"),
                            "Write file:///PATH, or just the path.");
    AUTO_FREE char *path = string_copy(rest);
    text_unescape_url(path);
    return directory_store_open(path, creates, store);
}

static struct error *open_kind(const char *url, const struct store_options *options, struct store **store)
{
    size_t length = scheme_length(url);
    if (!*url)
        return error_detail(error_new("the store's name is empty"), "Name a directory, or s3://BUCKET/PREFIX.");
    if (strncasecmp(url, "file://", strlen("file://")) == 0)
        return open_file_url(url + strlen("file://"), options->creates, store);
    if (strncasecmp(url, "s3://", strlen("s3://")) == 0)
        return s3_store_open(url + strlen("s3://"), options, store);
    /* The rest of a URL may hold a password, so it is not shown. */
    if (length)
        return error_detail(error_new("unknown kind of store: %.*s://", (int)length, url),
                            "Name a directory, or s3://BUCKET/PREFIX. --endpoint gives an S3 service's address.");
    if (strncasecmp(url, "s3:", strlen("s3:")) == 0)
        return error_detail(error_new("a bucket is written as s3://BUCKET/PREFIX"),
                            "For a directory whose name starts with s3:, put ./ before it.");
    return directory_store_open(url, options->creates, store);
}

struct error *store_open(const char *url, const struct store_options *options, struct store **store)
{
    *store = NULL;
    struct error *error = open_kind(url, options, store);
    if (*store)
        (*store)->url = string_copy(url);
    return error;
}

const char *store_url(const struct store *store)
{
    return store->url;
}

struct error *store_put(struct store *store, const char *key, const void *bytes, size_t size)
{
    TRY(check_key(key));
    return store->backend->put(store, key, &(struct payload){.bytes = size ? bytes : (const void *)"", .size = size});
}

struct error *store_put_file(struct store *store, const char *key, int descriptor)
{
    TRY(check_key(key));
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_from_errno(errno, "cannot read the file for %s", key);
    if (!S_ISREG(status.st_mode))
        return error_new("cannot store %s: its source is not a regular file", key);
    struct payload payload = {.descriptor = descriptor, .size = (uint64_t)status.st_size};
    return store->backend->put(store, key, &payload);
}

struct error *store_get(struct store *store, const char *key, struct buffer *content)
{
    TRY(check_key(key));
    struct error *error = store->backend->get(store, key, &(struct destination){.buffer = content});
    if (error)
        content->count = 0;
    return error;
}

struct error *store_get_file(struct store *store, const char *key, int descriptor)
{
    TRY(check_key(key));
    struct destination destination = {.descriptor = descriptor};
    struct error *error = store->backend->get(store, key, &destination);
    if (error)
        destination_clear(&destination);
    else
        lseek(descriptor, 0, SEEK_SET);
    return error;
}

struct error *store_list(struct store *store, const char *prefix, stored_objects *objects)
{
    TRY(check_prefix(prefix));
    CLEANUP(stored_objects_deinit) stored_objects found = {0};
    TRY(store->backend->list(store, prefix, &found, NULL));
    VECTOR_SORT(&found, text_compare_at);
    const char *last = "";
    VECTOR_EACH(object, &found) {
        if (strcmp(object->key, last) == 0)
            continue;
        VECTOR_PUSH(objects, *object);
        last = object->key;
        object->key = NULL;
    }
    return NULL;
}

struct error *store_list_folders(struct store *store, const char *prefix, string_vector *names)
{
    TRY(check_prefix(prefix));
    TRY(store->backend->list(store, prefix, NULL, names));
    VECTOR_SORT(names, text_compare_at);
    size_t kept = 0;
    VECTOR_EACH(name, names) {
        if (kept && strcmp(names->items[kept - 1], *name) == 0)
            free(*name);
        else
            names->items[kept++] = *name;
    }
    names->count = kept;
    return NULL;
}

struct error *store_delete(struct store *store, const char *key)
{
    TRY(check_key(key));
    return store->backend->remove(store, key);
}

struct error *store_ask_time(struct store *store, const char *key)
{
    TRY(check_key(key));
    TRY(store->backend->ask_time(store, key));
    clock_watch_assume(&store->clock);
    return NULL;
}

void store_take_warnings(struct store *store, struct warnings *warnings)
{
    if (store && store->backend->take_warnings)
        store->backend->take_warnings(store, warnings);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->backend->release(store);
    free(store->url);
    free(store);
}

void stored_objects_deinit(stored_objects *objects)
{
    VECTOR_EACH(object, objects)
        free(object->key);
    VECTOR_DEINIT(objects);
}
