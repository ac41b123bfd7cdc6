#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40,
    READ_STEP = 4096
};

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool file_is_same(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int file_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return errno;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

static struct error *write_error(int code, const char *path)
{
    if (code == 0)
        return NULL;
    struct error *error = error_from_errno(code, "cannot write %s", strcmp(path, "-") ? path : "standard output");
    if (code == EFBIG)
        return error_detail(error, "Raise the limit on file size (ulimit -f), or write to another disk.");
    if (code == ENOSPC || code == EDQUOT)
        return error_detail(error, "Free some space, or write to another disk.");
    if (code == ENOENT)
        return error_detail(error, "Create its directory first, or choose another path.");
    if (code == EISDIR)
        return error_detail(error, "Name a file, not a directory.");
    if (code == EACCES || code == EROFS)
        return error_detail(error, "Choose a directory that you may write to.");
    return error;
}

/* Unlike realpath(), this also follows a link whose target does not exist yet. */
static char *follow_links(const char *path)
{
    char *current = string_copy(path);
    char target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(current, target, sizeof target)) > 0; i++) {
        int directory = target[0] == '/' ? 0 : (int)(path_base_name(current) - current);
        char *next = string_format("%.*s%.*s", directory, current, (int)length, target);
        free(current);
        current = next;
    }
    return current;
}

static int create_beside(const char *path, char **temporary)
{
    static atomic_uint serial;
    for (;;) {
        *temporary = string_format("%.*s.hotfeed-%d-%u.tmp", (int)(path_base_name(path) - path), path, getpid(),
                                   atomic_fetch_add(&serial, 1));
        int descriptor = open(*temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
        free(*temporary);
    }
}

static int replace(const char *path, const struct stat *old, const void *bytes, size_t size)
{
    AUTO_FREE char *target = follow_links(path);
    AUTO_FREE char *temporary = NULL;
    int descriptor = create_beside(target, &temporary);
    if (descriptor < 0)
        return errno;
    if (old)
        fchmod(descriptor, old->st_mode & 0777);
    int code = file_write_all(descriptor, bytes, size);
    if (code == 0 && fdatasync(descriptor) != 0 && errno != EINVAL)
        code = errno;
    if (close(descriptor) != 0 && code == 0)
        code = errno;
    if (code == 0 && rename(temporary, target) != 0)
        code = errno;
    if (code != 0)
        unlink(temporary);
    return code;
}

struct error *file_write_atomically(const char *path, const void *bytes, size_t size)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return write_error(file_write_all(STDOUT_FILENO, bytes, size), path);
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists || S_ISREG(old.st_mode))
        return write_error(replace(path, exists ? &old : NULL, bytes, size), path);
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    return write_error(descriptor < 0 ? errno : file_write_all(descriptor, bytes, size), path);
}

struct error *file_check_writable(const char *path)
{
    struct stat old;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return NULL;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return S_ISDIR(old.st_mode) ? write_error(EISDIR, path) : NULL;
    AUTO_FREE char *target = follow_links(path);
    AUTO_FREE char *temporary = NULL;
    AUTO_CLOSE int descriptor = create_beside(target, &temporary);
    if (descriptor < 0)
        return write_error(errno, path);
    unlink(temporary);
    return NULL;
}

static int (*deputy)(const char *path);

void file_set_deputy(int (*open_file)(const char *path))
{
    deputy = open_file;
}

/* After a call on the path has failed. Keeps its errno. */
static int ask_deputy(const char *path)
{
    int code = errno, descriptor = deputy && (code == EACCES || code == EPERM) ? deputy(path) : -1;
    errno = code;
    return descriptor;
}

static int open_to_read(const char *path, int flags)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | flags);
    return descriptor >= 0 ? descriptor : ask_deputy(path);
}

int file_open_to_read(const char *path)
{
    return open_to_read(path, O_NONBLOCK | O_NOCTTY);
}

struct error *file_read(const char *path, struct buffer *content)
{
    AUTO_CLOSE int descriptor = open_to_read(path, 0);
    if (descriptor < 0)
        return error_from_errno(errno, "cannot open %s", path);
    for (;;) {
        VECTOR_RESERVE(content, READ_STEP);
        ssize_t size = read(descriptor, content->items + content->count, content->capacity - content->count);
        if (size == 0)
            return NULL;
        if (size < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot read %s", path);
        content->count += size > 0 ? (size_t)size : 0;
    }
}

static char *directory_of(const char *path)
{
    return string_format("%.*s.", (int)(path_base_name(path) - path), path);
}

bool paths_name_one_file(const char *a, const char *b)
{
    AUTO_FREE char *above_a = directory_of(a);
    AUTO_FREE char *above_b = directory_of(b);
    return strcmp(a, b) == 0 || file_is_same(a, b) ||
           (strcmp(path_base_name(a), path_base_name(b)) == 0 && file_is_same(above_a, above_b));
}

bool file_is_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISREG(status.st_mode);
    AUTO_CLOSE int descriptor = ask_deputy(path);
    return descriptor >= 0;
}

bool file_try_read(const char *path, struct buffer *content)
{
    struct error *error = file_read(path, content);
    bool was_read = !error;
    error_destroy(error);
    return was_read;
}

string_vector folder_list(const char *path)
{
    string_vector names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            VECTOR_PUSH(&names, string_copy(entry->d_name));
    closedir(folder);
    return names;
}

int64_t file_modified_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec);
}
