/* A store whose keys are paths below a directory. Any process may remove an empty folder at any time. */
#include "fleet/store/store_backend.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    COPY_STEP = 64 << 10,
    MOST_WRITE_ATTEMPTS = 100,
    MOST_SCANS = 4,
    STALE_SECONDS = 3600,
};

#define TEMPORARY_START ".hotfeed-"
#define TEMPORARY_END ".tmp"

struct directory_store {
    struct store store;
    char *root;
    bool creates;
};

static char *path_of(const struct store *store, const char *key)
{
    return string_format("%s/%s", ((const struct directory_store *)store)->root, key);
}

static char *folder_of(const char *path)
{
    size_t length = (size_t)(path_base_name(path) - path);
    return length ? string_copy_length(path, MAX_OF(length - 1, 1)) : string_copy(".");
}

/* A store that is missing must not look like an empty one, so this error's code is never ENOENT. */
static struct error *check_root(const char *root, bool creates)
{
    struct stat status;
    int code = stat(root, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (code == 0 || (code == ENOENT && creates))
        return NULL;
    struct error *error = error_from_errno(code, "cannot open the store %s", root);
    error->system_code = code == ENOENT ? ENXIO : code;
    return error_detail(error, "--store takes the directory that the agents write to, or s3://BUCKET/PREFIX.");
}

static struct error *check_still_there(const struct store *store)
{
    const struct directory_store *directory = (const struct directory_store *)store;
    return check_root(directory->root, directory->creates);
}

static int sync_folder_of(const char *path)
{
    AUTO_FREE char *folder = folder_of(path);
    AUTO_CLOSE int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* The folder may be compacted already, or open to writing only. */
    if (descriptor < 0)
        return errno == ENOENT || errno == EACCES ? 0 : errno;
    return fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
}

static int make_folders_for(const char *path)
{
    AUTO_FREE char *folder = string_copy(path);
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        int code = access(folder, F_OK) == 0 ? 0 : mkdir(folder, 0777) == 0 ? sync_folder_of(folder) : errno;
        if (code && code != EEXIST)
            return code;
        *slash = '/';
    }
    return 0;
}

static int copy_payload(const struct payload *payload, int descriptor)
{
    AUTO_FREE void *block = memory_resize(NULL, COPY_STEP, 1);
    int code = 0;
    for (uint64_t done = 0; !code && done < payload->size; done += COPY_STEP) {
        size_t size = MIN_OF(payload->size - done, COPY_STEP);
        code = payload_read(payload, done, block, size);
        if (!code)
            code = file_write_all(descriptor, block, size);
    }
    return code;
}

/* Process IDs repeat across the hosts and containers that share a store. */
static char *temporary_beside(const char *path)
{
    return string_format("%.*s" TEMPORARY_START "%016" PRIx64 TEMPORARY_END, (int)(path_base_name(path) - path), path,
                         store_random());
}

/* A file server dates a new file by its own clock. */
static int create_temporary(struct store *store, const char *temporary)
{
    uint64_t asked = seconds_since_boot();
    int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0)
        clock_watch_note(&store->clock, status.st_ctime, asked);
    return descriptor;
}

static int write_object(struct store *store, const char *path, const struct payload *payload)
{
    AUTO_FREE char *temporary = temporary_beside(path);
    int descriptor = create_temporary(store, temporary);
    if (descriptor < 0)
        return errno;
    int code = copy_payload(payload, descriptor);
    if (!code && fsync(descriptor) != 0 && errno != EINVAL)
        code = errno;
    if (close(descriptor) != 0 && !code)
        code = errno;
    if (!code && rename(temporary, path) != 0)
        code = errno;
    if (code)
        unlink(temporary);
    return code ? code : sync_folder_of(path);
}

static struct error *explain_write(int code, const char *path)
{
    if (!code)
        return NULL;
    struct error *error = error_from_errno(code, "cannot write %s", path);
    if (code == ENOSPC || code == EDQUOT)
        return error_detail(error, "Free some space, for example with hotfeed store compact.");
    return error;
}

static struct error *directory_put(struct store *store, const char *key, const struct payload *payload)
{
    AUTO_FREE char *path = path_of(store, key);
    int code = write_object(store, path, payload);
    for (int attempt = 0; (code == ENOENT || code == ESTALE) && attempt < MOST_WRITE_ATTEMPTS; attempt++) {
        TRY(check_still_there(store));
        code = make_folders_for(path);
        if (!code)
            code = write_object(store, path, payload);
    }
    return explain_write(code, path);
}

/* NFS says ESTALE of what another host has deleted. */
static bool means_missing(int code)
{
    return code == ENOENT || code == ENOTDIR || code == ESTALE;
}

/* Uses the last folder on the way to the key that exists, since only that one need be open to writing. */
static struct error *directory_ask_time(struct store *store, const char *key)
{
    TRY(check_still_there(store));
    AUTO_FREE char *whole = path_of(store, key), *path = string_copy(whole), *inside = path_of(store, "");
    int code = make_folders_for(inside);
    while (!code) {
        AUTO_FREE char *temporary = temporary_beside(path);
        int descriptor = create_temporary(store, temporary);
        if (descriptor >= 0) {
            close(descriptor);
            unlink(temporary);
            break;
        }
        char *slash = strrchr(path + strlen(inside), '/');
        if (slash && means_missing(errno))
            *slash = 0;
        else
            code = errno;
    }
    return explain_write(code, whole);
}

static int read_object(const char *path, struct destination *destination, int *write_code)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return ENOENT;
    AUTO_FREE void *block = memory_resize(NULL, COPY_STEP, 1);
    for (*write_code = destination_clear(destination); !*write_code && destination->size < (uint64_t)status.st_size;) {
        ssize_t size = read(descriptor, block, COPY_STEP);
        if (size == 0 || (size < 0 && errno != EINTR))
            return size ? errno : ENODATA;
        if (size > 0)
            *write_code = destination_append(destination, block, (size_t)size);
    }
    return 0;
}

static struct error *directory_get(struct store *store, const char *key, struct destination *destination)
{
    AUTO_FREE char *path = path_of(store, key);
    int write_code = 0;
    int code = read_object(path, destination, &write_code);
    if (write_code)
        return error_from_errno(write_code, "cannot write a copy of %s", path);
    if (means_missing(code))
        TRY(check_still_there(store));
    return code ? error_from_errno(means_missing(code) ? ENOENT : code, "cannot read %s", path) : NULL;
}

/* Stops at the first folder that is not empty, and never removes the root. */
static void remove_empty_folders(const struct store *store, const char *key)
{
    AUTO_FREE char *path = path_of(store, key);
    char *start = path + strlen(path) - strlen(key);
    for (char *slash; (slash = strrchr(start, '/'));) {
        *slash = 0;
        if (rmdir(path) != 0 && errno != ENOENT)
            return;
    }
}

static struct error *directory_remove(struct store *store, const char *key)
{
    AUTO_FREE char *path = path_of(store, key);
    if (unlink(path) != 0) {
        if (!means_missing(errno))
            return error_from_errno(errno, "cannot delete %s", path);
        TRY(check_still_there(store));
    }
    remove_empty_folders(store, key);
    return NULL;
}

struct scan {
    stored_objects objects;
    string_vector folders;
    bool changed;
};

static void scan_deinit(struct scan *scan)
{
    stored_objects_deinit(&scan->objects);
    string_vector_deinit(&scan->folders);
    scan->changed = false;
}

/* A copy may keep the date that a wrong clock gave to the file. */
static uint64_t stored_time(const struct stat *status)
{
    return (uint64_t)MAX_OF(MIN_OF(status->st_mtime, time(NULL)), 0) * SECOND_NS;
}

static int scan_entry(const struct store *store, const char *prefix, int folder, const struct dirent *entry,
                      struct scan *scan)
{
    const char *name = entry->d_name;
    if (!store_key_is_valid(name) || strcmp(name, "lost+found") == 0)
        return 0;
    struct stat status = {.st_mode = S_IFDIR};
    bool is_gone = entry->d_type != DT_DIR && fstatat(folder, name, &status, 0) != 0;
    if (is_gone && !means_missing(errno))
        return errno;
    if (text_starts_with(name, TEMPORARY_START) && text_ends_with(name, TEMPORARY_END)) {
        /* Left by a killed writer. One that is only slow finds its file gone, and starts again. */
        if (!is_gone && status.st_mtime < time(NULL) - STALE_SECONDS && unlinkat(folder, name, 0) == 0)
            remove_empty_folders(store, prefix);
    } else if (is_gone) {
        if (entry->d_type == DT_LNK)
            return 0;
        scan->changed = true;
        VECTOR_PUSH(&scan->objects, (struct stored_object){.key = string_format("%s%s", prefix, name)});
    } else if (S_ISDIR(status.st_mode)) {
        VECTOR_PUSH(&scan->folders, string_copy(name));
    } else if (S_ISREG(status.st_mode)) {
        VECTOR_PUSH(&scan->objects, (struct stored_object){string_format("%s%s", prefix, name),
                                                           (uint64_t)status.st_size, stored_time(&status)});
    }
    return 0;
}

static struct error *scan_folder(const struct store *store, const char *prefix, struct scan *scan)
{
    AUTO_FREE char *path = path_of(store, prefix);
    DIR *folder = opendir(path);
    int descriptor = folder ? dirfd(folder) : -1;
    int code = descriptor >= 0 ? 0 : errno;
    while (descriptor >= 0 && !code) {
        errno = 0;
        const struct dirent *entry = readdir(folder); /* NOLINT(concurrency-mt-unsafe): the stream is not shared */
        code = entry ? scan_entry(store, prefix, descriptor, entry, scan) : errno;
        if (!entry)
            break;
    }
    if (folder)
        closedir(folder);
    if (means_missing(code))
        return check_still_there(store);
    return code ? error_from_errno(code, "cannot list %s", path) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): the length of a path bounds it. */
static struct error *directory_list(struct store *store, const char *prefix, stored_objects *objects,
                                    string_vector *folders)
{
    /*
     * An object that vanishes during a scan may have been replaced by one that the scan missed. So scan again, and in
     * the end list it all the same: a reader that finds it missing starts again, where silence would lose its counts.
     */
    CLEANUP(scan_deinit) struct scan scan = {.changed = true};
    for (int round = 0; scan.changed && round < MOST_SCANS; round++) {
        scan_deinit(&scan);
        TRY(scan_folder(store, prefix, &scan));
    }
    VECTOR_EACH(name, &scan.folders) {
        AUTO_FREE char *below = string_format("%s%s/", prefix, *name);
        if (folders)
            VECTOR_PUSH(folders, string_copy(*name));
        else
            TRY(directory_list(store, below, objects, NULL));
    }
    for (size_t i = 0; objects && i < scan.objects.count; i++) {
        VECTOR_PUSH(objects, scan.objects.items[i]);
        scan.objects.items[i].key = NULL;
    }
    return NULL;
}

static void directory_release(struct store *store)
{
    free(((struct directory_store *)store)->root);
}

struct error *directory_store_open(const char *path, bool creates, struct store **store)
{
    static const struct store_backend backend = {
        directory_put,      directory_get,     directory_list, directory_remove,
        directory_ask_time, directory_release, NULL,           false};
    TRY(check_root(path, creates));
    struct directory_store *directory = NEW(struct directory_store);
    *directory = (struct directory_store){.store.backend = &backend, .root = string_copy(path), .creates = creates};
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        directory->root[length - 1] = 0;
    *store = &directory->store;
    /* The first write tries again and reports a failure, so that an agent can start during an outage. */
    AUTO_FREE char *inside = path_of(*store, "");
    if (creates)
        make_folders_for(inside);
    return NULL;
}
