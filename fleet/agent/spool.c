#include "fleet/agent/spool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "fleet/store/keys.h"
#include "fleet/store/store_backend.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 4096,
    ABANDONED_SECONDS = 600,
};

#define PARTIAL_SUFFIX ".hotfeed-partial"

/* Files leave in the order of their names, which must be that of their arrival even after the clock was set back. */
static uint64_t next_time(const struct spool *spool)
{
    AUTO_VECTOR spooled_files files = {0};
    spool_list(spool, &files);
    uint64_t last = files.count ? strtoull(VECTOR_LAST(&files)->name, NULL, 10) : 0;
    return MAX_OF(clock_nanoseconds(CLOCK_REALTIME), add_saturating(last, 1));
}

static uint64_t in_blocks(uint64_t bytes)
{
    return add_saturating(bytes, BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static bool parse_ending(const char *ending, struct spooled_file *file)
{
    file->key.id = build_id_take(&ending);
    if (!file->key.id.size) {
        file->is_binary = strcmp(ending, "binary") == 0;
        return file->is_binary || strcmp(ending, "window") == 0;
    }
    file->is_binary = true;
    file->is_note = strcmp(ending, ".note") == 0;
    for (enum copy_kind kind = 0; !file->is_note && kind < COPY_KIND_COUNT; kind++) {
        AUTO_FREE char *wanted = string_format("-%s.binary", copy_kind_name(kind));
        file->key.kind = kind;
        if (strcmp(ending, wanted) == 0)
            return true;
    }
    return file->is_note;
}

static bool parse_name(const char *name, struct spooled_file *file)
{
    uint64_t numbers[4];
    const char *rest = name;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        size_t digits = strspn(rest, "0123456789");
        if (!digits || digits > 20 || rest[digits] != (i + 1 < COUNT_OF(numbers) ? '-' : '.'))
            return false;
        numbers[i] = strtoull(rest, NULL, 10);
        rest += digits + 1;
    }
    *file = (struct spooled_file){.bytes = numbers[2],
                                  .size = in_blocks(numbers[2]),
                                  .samples = numbers[3],
                                  .clock = clock_mark_unpack(numbers[1])};
    if (strlen(name) >= sizeof file->name || !parse_ending(rest, file))
        return false;
    memcpy(file->name, name, strlen(name) + 1);
    return true;
}

/*
 * The name is TIME-CLOCK-BYTES-SAMPLES, a dot, and one of window, ID-KIND.binary and ID.note. A window's file holds
 * its key, a NUL and its object.
 */
static struct spooled_file name_file(uint64_t time, struct clock_mark clock, const char *ending, uint64_t bytes,
                                     uint64_t samples)
{
    AUTO_FREE char *name = string_format("%020" PRIu64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64 ".%s", time,
                                         clock_mark_pack(clock), bytes, samples, ending);
    struct spooled_file file = {0};
    parse_name(name, &file);
    return file;
}

static char *path_of(const struct spool *spool, const struct spooled_file *file)
{
    return string_format("%s/%s", spool->directory, file->name);
}

struct error *spool_prepare(const struct spool *spool)
{
    AUTO_FREE char *path = string_format("%s/check", spool->directory);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            return error_detail(error_from_errno(errno, "cannot create the spool %s", spool->directory),
                                "Name another directory with --spool.");
        *slash = '/';
    }
    /* A full disk is no reason not to start. */
    AUTO_FREE char *inside = string_format("%s/.", spool->directory);
    if (faccessat(AT_FDCWD, inside, R_OK | W_OK | X_OK, AT_EACCESS) != 0)
        return error_detail(error_from_errno(errno, "cannot use the spool %s", spool->directory),
                            "Name another directory with --spool.");
    return NULL;
}

static void remove_if_abandoned(const struct spool *spool, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", spool->directory, name);
    struct stat status;
    if (lstat(path, &status) == 0 && status.st_mtime + ABANDONED_SECONDS < time(NULL))
        unlink(path);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct spooled_file *)a)->name, ((const struct spooled_file *)b)->name);
}

void spool_list(const struct spool *spool, spooled_files *files)
{
    files->count = 0;
    CLEANUP(string_vector_deinit) string_vector names = folder_list(spool->directory);
    struct spooled_file file;
    VECTOR_EACH(name, &names) {
        if (parse_name(*name, &file))
            VECTOR_PUSH(files, file);
        else if (text_ends_with(*name, PARTIAL_SUFFIX))
            remove_if_abandoned(spool, *name);
    }
    VECTOR_SORT(files, compare_names);
}

static int copy_file(int to, int from, uint64_t size)
{
    for (off_t done = 0; (uint64_t)done < size;) {
        ssize_t copied = sendfile(to, from, &done, size - (uint64_t)done);
        if (copied <= 0)
            return copied ? errno : ENODATA;
    }
    return fdatasync(to) != 0 ? errno : 0;
}

/* Returns 0 or an errno. `source` is the file that the content is in, or NULL. */
static int replace_file(const char *path, const struct payload *content, const struct companion *source)
{
    AUTO_FREE char *partial = string_format("%s" PARTIAL_SUFFIX, path);
    unlink(partial);
    int descriptor = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, content->bytes ? 0644 : 0600);
    if (descriptor < 0)
        return errno;
    int code = content->bytes ? file_write_all(descriptor, content->bytes, content->size)
                              : copy_file(descriptor, content->descriptor, content->size);
    if (close(descriptor) != 0 && !code)
        code = errno;
    if (!code && source && companion_was_overwritten(source))
        code = ESTALE;
    if (!code && rename(partial, path) != 0)
        code = errno;
    if (code)
        unlink(partial);
    return code;
}

struct error *file_replace_quickly(const char *path, const struct buffer *content)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return file_write_atomically(path, content->items, content->count);
    int code = replace_file(path, &(struct payload){.bytes = content->items, .size = content->count}, NULL);
    return code ? error_from_errno(code, "cannot write %s", path) : NULL;
}

static void make_room(const struct spool *spool, uint64_t needed, struct spool_losses *dropped)
{
    AUTO_VECTOR spooled_files files = {0};
    spool_list(spool, &files);
    VECTOR_EACH(file, &files)
        add_to_count(&needed, file->size);
    VECTOR_EACH(file, &files) {
        if (needed <= spool->most_bytes || file->is_binary)
            continue;
        needed -= file->size;
        if (spool_remove(spool, file)) {
            dropped->windows++;
            dropped->samples += file->samples;
        }
    }
}

struct error *spool_add_window(const struct spool *spool, const struct window_object *object,
                               struct spool_losses *dropped)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    buffer_string(&content, object->key);
    buffer_append(&content, object->bytes.items, object->bytes.count);
    struct spooled_file file = name_file(next_time(spool), object->clock, "window", content.count, object->samples);
    TRY(spool_prepare(spool));
    make_room(spool, file.size, dropped);
    AUTO_FREE char *path = path_of(spool, &file);
    int code = replace_file(path, &(struct payload){.bytes = content.items, .size = content.count}, NULL);
    return code ? error_from_errno(code, "cannot write to the spool %s", spool->directory) : NULL;
}

/* Each start of an agent would else add the same again, for as long as the store fails. */
static const struct spooled_file *find_twin(const spooled_files *files, const struct spooled_file *wanted)
{
    VECTOR_EACH(file, files)
        if (build_id_matches(&file->key.id, &wanted->key.id) && file->key.kind == wanted->key.kind &&
            file->is_note == wanted->is_note && file->bytes == wanted->bytes)
            return file;
    return NULL;
}

bool spool_add_binary(const struct spool *spool, const struct companion *source, struct spool_losses *dropped)
{
    struct stat status;
    if (fstat(source->descriptor, &status) != 0 || companion_was_overwritten(source))
        return false;
    const struct binary_key *key = &source->key;
    AUTO_FREE char *ending = string_format("%s-%s.binary", build_id_format(&key->id).text, copy_kind_name(key->kind));
    struct spooled_file added =
        name_file(next_time(spool), (struct clock_mark){0}, ending, (uint64_t)status.st_size, 0);
    AUTO_VECTOR spooled_files files = {0};
    spool_list(spool, &files);
    if (find_twin(&files, &added))
        return true;
    uint64_t all = added.size, binaries = added.size;
    VECTOR_EACH(file, &files) {
        add_to_count(&all, file->size);
        add_to_count(&binaries, file->is_binary ? file->size : 0);
    }
    if (binaries > spool->most_bytes / 2 || (all > spool->most_bytes && !dropped))
        return false;
    if (dropped)
        make_room(spool, added.size, dropped);
    AUTO_FREE char *path = path_of(spool, &added);
    return replace_file(path, &(struct payload){.descriptor = source->descriptor, .size = added.bytes}, source) == 0;
}

struct spooled_file spool_add_note(const struct spool *spool, const struct build_id *id, const char *path)
{
    AUTO_FREE char *ending = string_format("%s.note", build_id_format(id).text);
    struct spooled_file note = name_file(next_time(spool), (struct clock_mark){0}, ending, 0, 0);
    AUTO_VECTOR spooled_files files = {0};
    spool_list(spool, &files);
    const struct spooled_file *twin = find_twin(&files, &note);
    if (twin)
        note = *twin;
    AUTO_FREE char *place = path_of(spool, &note);
    int code = replace_file(place, &(struct payload){.bytes = (const uint8_t *)path, .size = strlen(path)}, NULL);
    return code && !twin ? (struct spooled_file){0} : note;
}

char *spool_read_note(const struct spool *spool, const struct spooled_file *note)
{
    AUTO_FREE char *path = path_of(spool, note);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    return file_try_read(path, &content) ? string_copy(buffer_as_string(&content)) : NULL;
}

struct error *spool_read_window(const struct spool *spool, const struct spooled_file *file,
                                struct window_object *object)
{
    AUTO_FREE char *path = path_of(spool, file);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    TRY(file_read(path, &content));
    const char *key = buffer_as_string(&content);
    size_t start = MIN_OF(strlen(key) + 1, content.count);
    struct byte_span bytes = {content.items + start, content.count - start};
    struct window_id id = window_id_of(bytes);
    struct key_parts parts;
    if (!key_parse(key, &parts) || parts.is_pack || window_id_order(&id, &parts.id) != 0) {
        struct error *error = error_new("%s is damaged, and was dropped", path);
        error->system_code = EBADMSG;
        return error;
    }
    *object = (struct window_object){.key = string_copy(key), .samples = file->samples, .clock = file->clock};
    buffer_append(&object->bytes, bytes.bytes, bytes.size);
    return NULL;
}

void spool_mark_window(const struct spool *spool, struct spooled_file *file, struct clock_mark mark)
{
    struct spooled_file marked = name_file(strtoull(file->name, NULL, 10), mark, "window", file->bytes, file->samples);
    AUTO_FREE char *from = path_of(spool, file), *to = path_of(spool, &marked);
    file->clock = mark;
    if (rename(from, to) != 0)
        return;
    *file = marked;
    /* With its old name after a power cut, it would be sent again without the mark. */
    AUTO_CLOSE int folder = mark.error ? open(spool->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0)
        fsync(folder);
}

int spool_open(const struct spool *spool, const struct spooled_file *file)
{
    AUTO_FREE char *path = path_of(spool, file);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
}

bool spool_remove(const struct spool *spool, const struct spooled_file *file)
{
    AUTO_FREE char *path = path_of(spool, file);
    return unlink(path) == 0;
}

static bool try_spool(struct spool *spool, struct interner *strings, const char *above, const char *name)
{
    AUTO_FREE char *directory = string_format("%s/%s", above, name);
    spool->directory = interner_string(strings, directory);
    struct error *error = spool_prepare(spool);
    bool works = !error;
    error_destroy(error);
    return works;
}

struct error *spool_find_place(struct spool *spool, const char *own, const char *name, struct interner *strings)
{
    if (own && try_spool(spool, strings, own, name))
        return NULL;
    /* Anyone could have made this one. */
    AUTO_FREE char *shared = string_format("/var/tmp/hotfeed-%u", geteuid());
    struct stat status;
    mkdir(shared, 0700);
    if (lstat(shared, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & 077) && try_spool(spool, strings, shared, name))
        return NULL;
    return error_detail(error_new("there is no place for the spool"), "Name a directory with --spool.");
}
