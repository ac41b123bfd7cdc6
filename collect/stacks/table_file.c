#include "collect/stacks/table_file.h"

#include "binary/binary.h"

#include <fcntl.h>
#include <sys/stat.h>

struct unwind_table *table_file_open(const char *path, const struct build_id *id)
{
    struct stat status;
    bool is_regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int descriptor = is_regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (descriptor >= 0 && id->size) {
        struct build_id found = binary_read_build_id_from(descriptor);
        if (!build_id_matches(id, &found)) {
            close_descriptor_at(&descriptor);
            return NULL;
        }
    }
    return unwind_table_create(descriptor);
}
