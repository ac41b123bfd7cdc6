#include "binary/held_files.h"

#include "binary/binary.h"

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
    VECTOR_PUSH(&files->list, (struct held_file){descriptor, *id, inode_of_descriptor(descriptor),
                                                 time_modified(descriptor), debug_descriptor});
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
    }
    VECTOR_DEINIT(&files->list);
}
