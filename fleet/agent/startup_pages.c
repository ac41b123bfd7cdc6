#include "fleet/agent/startup_pages.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void startup_pages_release(void)
{
    static const char anonymous[] = "Anonymous:";
    CLEANUP(buffer_deinit) struct buffer text = {0};
    error_destroy(file_read("/proc/self/smaps", &text));
    buffer_u8(&text, 0);
    uintptr_t start = 0, end = 0; /* of the mapping that the lines describe, if it is a file's and read-only */
    char *rest = (char *)text.items;
    for (char *line, *after; (line = strsep(&rest, "\n"));) {
        uintptr_t address = strtoul(line, &after, 16);
        if (*after == '-') {
            start = address;
            end = strtoul(after + 1, &after, 16);
            if (!text_starts_with(after, " r-") || !strchr(after, '/'))
                end = 0;
        } else if (end && text_starts_with(line, anonymous) && !strtoul(line + strlen(anonymous), NULL, 10)) {
            /* Pages that were written, as by relocation, would have counted as anonymous. */
            madvise((void *)start, end - start, MADV_DONTNEED);
        }
    }
}
