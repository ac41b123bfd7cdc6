#include "fleet/store/scratch_file.h"

#include "fleet/store/store_backend.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAPPED_AT_ONCE = 2 << 20 /* the most that the kernel maps around a byte that is read */
};

struct error *scratch_file_create(const char *folder, int *descriptor)
{
    *descriptor = folder ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    if (*descriptor < 0 && folder) {
        AUTO_FREE char *path = string_format("%s/hotfeed-XXXXXX", folder);
        *descriptor = mkostemp(path, O_CLOEXEC);
        if (*descriptor >= 0)
            unlink(path);
    }
    if (*descriptor < 0)
        *descriptor = memfd_create("hotfeed", MFD_CLOEXEC);
    return *descriptor < 0 ? error_from_errno(errno, "cannot create a temporary file") : NULL;
}

struct error *scratch_file_write(int descriptor, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return error_detail(error_from_errno(errno, "cannot write a temporary file"),
                                "Set TMPDIR to a folder with more room.");
        done += written > 0 ? (size_t)written : 0;
    }
    return NULL;
}

struct error *scratch_file_read(int descriptor, uint64_t offset, void *bytes, size_t size)
{
    int code = payload_read(&(struct payload){.descriptor = descriptor}, offset, bytes, size);
    return code ? error_from_errno(code, "cannot read a temporary file") : NULL;
}

struct error *scratch_file_map(int descriptor, struct byte_span *mapping)
{
    *mapping = (struct byte_span){0};
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_from_errno(errno, "cannot read a temporary file");
    void *bytes = status.st_size ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0) : NULL;
    if (bytes == MAP_FAILED)
        return error_from_errno(errno, "cannot map a temporary file");
    *mapping = (struct byte_span){bytes, (size_t)status.st_size};
    return NULL;
}

void scratch_file_release(struct byte_span mapping, struct byte_span part)
{
    if (mapping.size <= MAPPED_AT_ONCE)
        return;
    size_t offset = (size_t)(part.bytes - mapping.bytes);
    size_t start = (MAX_OF(offset / MAPPED_AT_ONCE, 1) - 1) * MAPPED_AT_ONCE;
    size_t end = MIN_OF(offset + part.size + MAPPED_AT_ONCE, mapping.size);
    madvise((void *)(mapping.bytes + start), end - start, MADV_DONTNEED);
}

void scratch_file_unmap(struct byte_span *mapping)
{
    if (mapping->size)
        munmap((void *)mapping->bytes, mapping->size);
    *mapping = (struct byte_span){0};
}
