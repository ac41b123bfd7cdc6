#include "binary/held_files.h"

#include <sys/stat.h>
#include <unistd.h>

static struct timespec time_modified(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_mtim : (struct timespec){0};
}

void held_files_add(struct held_files *files, int descriptor)
{
    struct build_id id = binary_read_build_id_from(descriptor);
    held_files_add_as(files, descriptor, -1, &id);
}

void held_files_add_as(struct held_files *files, int descriptor, int debug_descriptor, const struct build_id *id)
{
    VECTOR_PUSH(
        &files->list,
        (struct held_file){
            descriptor, *id, inode_of_descriptor(descriptor), time_modified(descriptor), debug_descriptor, -1, {0}});
}

const struct held_file *held_files_find(const struct held_files *files, const struct build_id *id, struct inode inode)
{
    if (!files)
        return NULL;
    VECTOR_EACH(file, &files->list)
        if (id->size ? build_id_matches(id, &file->build_id) : inode_matches(inode, file->inode))
            return file;
    return NULL;
}

static char *path_of(int descriptor)
{
    return string_format("/proc/self/fd/%d", descriptor);
}

struct error *held_file_open(const struct held_file *file, const char *path, const struct binary_options *options,
                             struct binary **binary)
{
    TRY(binary_open_from(file->descriptor, path, options, binary));
    AUTO_FREE char *debug = path_of(file->debug_descriptor), *supplement = path_of(file->supplement);
    if (file->debug_descriptor >= 0)
        warnings_add(options->warnings,
                     error_context(binary_use_debug_file(*binary, debug), "ignored a debug file of %s", path));
    if (file->supplement >= 0)
        binary_offer_part(*binary, supplement);
    VECTOR_EACH(descriptor, &file->packages) {
        AUTO_FREE char *package = path_of(*descriptor);
        binary_offer_package(*binary, package);
    }
    return NULL;
}

bool held_file_has_changed(const struct held_file *file)
{
    struct timespec now = time_modified(file->descriptor);
    return now.tv_sec != file->modified.tv_sec || now.tv_nsec != file->modified.tv_nsec;
}

void held_files_deinit(struct held_files *files)
{
    VECTOR_EACH(file, &files->list) {
        close(file->descriptor);
        close_descriptor_at(&file->debug_descriptor);
        close_descriptor_at(&file->supplement);
        VECTOR_EACH(package, &file->packages)
            close(*package);
        VECTOR_DEINIT(&file->packages);
    }
    VECTOR_DEINIT(&files->list);
}
