#include "counts/spill.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

static bool open_file(struct spill *spill)
{
    AUTO_FREE char *path = string_format("%s/hotfeed-paths-XXXXXX", spill->folder);
    spill->descriptor = mkostemp(path, O_CLOEXEC);
    spill->is_open = spill->descriptor >= 0;
    if (spill->is_open)
        unlink(path);
    return spill->is_open;
}

/* A write beyond the limit would raise a signal. */
static bool is_within_limit(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

bool spill_write(struct spill *spill, const struct buffer *bytes, struct spilled *spilled)
{
    spill->has_failed = spill->has_failed || !is_within_limit(spill->size + bytes->count) ||
                        (!spill->is_open && !open_file(spill)) ||
                        file_write_all(spill->descriptor, bytes->items, bytes->count) != 0;
    if (spill->has_failed)
        return false;
    *spilled = (struct spilled){spill, spill->size, bytes->count};
    spill->size += bytes->count;
    return true;
}

struct error *spilled_read(const struct spilled *spilled, struct buffer *bytes)
{
    bytes->count = 0;
    buffer_zeros(bytes, spilled->size);
    for (size_t done = 0; done < spilled->size;) {
        ssize_t got = pread(spilled->spill->descriptor, bytes->items + done, spilled->size - done,
                            (off_t)(spilled->offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            return error_from_errno(got ? errno : EIO, "cannot read a temporary file in %s", spilled->spill->folder);
    }
    return NULL;
}

void spill_deinit(struct spill *spill)
{
    if (spill->is_open)
        close(spill->descriptor);
    *spill = (struct spill){0};
}
