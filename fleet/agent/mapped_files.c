#include "fleet/agent/mapped_files.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/identity.h"
#include "binary/recorded_paths.h"
#include "collect/live/processes.h"
#include "collect/sample.h"
#include "fleet/agent/opener.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    /* A host that builds programs sees no end of them. Forgetting costs only repeated work. */
    MOST_REMEMBERED_FILES = 8192
};

static char *without_deleted(const char *path)
{
    static const char deleted[] = " (deleted)";
    return string_copy_length(path, strlen(path) - (text_ends_with(path, deleted) ? strlen(deleted) : 0));
}

bool upload_rules_take(const struct upload_rules *rules, const char *path)
{
    AUTO_FREE char *name = without_deleted(path);
    VECTOR_EACH(glob, &rules->globs)
        if (fnmatch(*glob, strchr(*glob, '/') ? name : path_base_name(name), 0) == 0)
            return true;
    return rules->takes_targets && !path_is_system_library(name);
}

static bool holds(const struct interner *set, const struct build_id *id)
{
    return interner_find(set, id->bytes, id->size) != SIZE_MAX;
}

static void remember(struct interner *set, const void *bytes, size_t size)
{
    if (set->entries.count >= MOST_REMEMBERED_FILES) {
        interner_deinit(set);
        *set = (struct interner){0};
    }
    interner_add(set, bytes, size);
}

/* Of size 0 for a file that is not ELF, such as the memfd of a JIT, which therefore never leaves the host. */
static struct build_id read_identity(struct mapped_files *files, int descriptor, const char *path)
{
    struct build_id id = binary_read_build_id_from(descriptor);
    if (id.size)
        return id;
    struct error *error = binary_hash_segments(descriptor, path, &id);
    if (error)
        id.size = 0;
    else
        interner_add(&files->code_hashes, id.bytes, MIN_OF(id.size, BUILD_ID_PERF_BYTES));
    error_destroy(error);
    return id;
}

static struct build_id identify(struct mapped_files *files, const struct mmap2_record *mapping, const char *path)
{
    if (files->identified.count >= MOST_REMEMBERED_FILES)
        MAP_DEINIT(&files->identified);
    struct identified_file *file = MAP_PUT(&files->identified, makedev(mapping->major, mapping->minor), mapping->inode);
    AUTO_CLOSE int descriptor = process_open_mapped(mapping, path);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return mapping->generation && mapping->generation == file->generation ? file->id : (struct build_id){0};
    uint64_t version = hash_pair(hash_pair((uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec),
                                 (uint64_t)status.st_size);
    if (file->version != version)
        file->id = read_identity(files, descriptor, path);
    file->version = version;
    file->generation = mapping->generation;
    return file->id;
}

static void warn_of_unreadable(struct mapped_files *files, const char *path)
{
    if (interner_find(&files->unreadable, path, strlen(path)) != SIZE_MAX)
        return;
    remember(&files->unreadable, path, strlen(path));
    warnings_add(files->warnings,
                 error_detail(error_new("cannot upload %s: it is gone, or the agent may not read it", path),
                              "Supply it with 'hotfeed store add-binary'."));
}

void mapped_files_note(struct mapped_files *files, struct mmap2_record *mapping, const char *path)
{
    const struct mmap2_record original = *mapping;
    if (!mmap2_build_id(mapping).size) {
        struct build_id found = identify(files, mapping, path);
        mmap2_set_build_id(mapping, &found);
    }
    struct build_id id = mmap2_build_id(mapping);
    if (!id.size || holds(&files->offered, &id) || !upload_rules_take(&files->rules, path))
        return;
    int descriptor = process_open_mapped(&original, path);
    if (descriptor < 0) {
        warn_of_unreadable(files, path);
        return;
    }
    AUTO_FREE char *root = string_format("/proc/%u/root", mapping->pid), *name = without_deleted(path);
    struct offered_binary binary = {descriptor, open(root, O_PATH | O_DIRECTORY | O_CLOEXEC), name, id, 0};
    binary.pid = binary.root < 0 && opener_was_started() ? mapping->pid : 0;
    if (files->offer(files->context, binary))
        remember(&files->offered, id.bytes, id.size);
}

bool mapped_files_is_code_hash(const struct mapped_files *files, const struct build_id *id)
{
    return id->size && holds(&files->code_hashes, id);
}

void mapped_files_deinit(struct mapped_files *files)
{
    MAP_DEINIT(&files->identified);
    interner_deinit(&files->offered);
    interner_deinit(&files->unreadable);
    interner_deinit(&files->code_hashes);
}
