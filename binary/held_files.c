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
    VECTOR_PUSH(&files->list, (struct held_file){descriptor, binary_read_build_id_from(descriptor),
                                                 inode_of_descriptor(descriptor), time_modified(descriptor)});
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
    VECTOR_EACH(file, &files->list)
        close(file->descriptor);
    VECTOR_DEINIT(&files->list);
}
