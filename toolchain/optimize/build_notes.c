#include "toolchain/optimize/build_notes.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>

void build_notes_add(const char *build, const char *name, const char *line)
{
    AUTO_FREE char *path = string_format("%s/%s", build, name), *text = string_format("%s\n", line);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    (void)file_write_all(file, text, strlen(text));
}

string_vector build_notes_read(const char *build, const char *name)
{
    string_vector lines = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    AUTO_FREE char *path = string_format("%s/%s", build, name);
    file_try_read(path, &text);
    for (char *rest = (char *)buffer_as_string(&text); rest && *rest;)
        VECTOR_PUSH(&lines, string_copy(strsep(&rest, "\n")));
    return lines;
}
