#include "verify/scratch.h"

#include "base/file.h"
#include "base/memory.h"
#include "verify/workload/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void take_descriptor(struct scratch_file *file, int descriptor)
{
    close_descriptor_at(&file->descriptor);
    file->descriptor = descriptor;
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", descriptor);
}

static struct error *create_in_folder(struct scratch_file *file, const char *folder)
{
    AUTO_FREE char *name = string_format("%s/hotfeed-XXXXXX", folder);
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor < 0)
        return error_detail(error_from_errno(errno, "cannot create a file in %s", folder), "Set TMPDIR.");
    unlink(name);
    take_descriptor(file, descriptor);
    return NULL;
}

static struct error *create_executable(struct scratch_file *file, const char *folder)
{
    struct statvfs mount;
    if (statvfs(folder, &mount) != 0 || !(mount.f_flag & ST_NOEXEC))
        return create_in_folder(file, folder);
    int descriptor = memfd_create("hotfeed-workload", MFD_CLOEXEC);
    if (descriptor < 0)
        return error_detail(error_new("cannot run a program from %s, which is mounted noexec", folder), "Set TMPDIR.");
    take_descriptor(file, descriptor);
    return NULL;
}

static struct error *write_workload(struct scratch_file *file)
{
    int code = file_write_all(file->descriptor, workload_image, workload_image_size);
    if (code || fchmod(file->descriptor, S_IRUSR | S_IXUSR) != 0)
        return error_detail(error_from_errno(code ? code : errno, "cannot write the workload"), "Set TMPDIR.");
    /* A file that is open for writing cannot be run. */
    int reader = open(file->path, O_RDONLY | O_CLOEXEC);
    if (reader < 0)
        return error_from_errno(errno, "cannot open the workload as %s", file->path);
    take_descriptor(file, reader);
    return NULL;
}

struct error *scratch_init(struct scratch *scratch, const char *folder)
{
    *scratch = (struct scratch){.workload.descriptor = -1, .recording.descriptor = -1};
    TRY(create_in_folder(&scratch->recording, folder));
    TRY(create_executable(&scratch->workload, folder));
    return write_workload(&scratch->workload);
}

void scratch_deinit(struct scratch *scratch)
{
    close_descriptor_at(&scratch->workload.descriptor);
    close_descriptor_at(&scratch->recording.descriptor);
}
