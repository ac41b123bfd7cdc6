#include "toolchain/optimize/cmake_cache.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

const char *const cmake_launcher_variables[] = {"CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER",
                                                "CMAKE_C_LINKER_LAUNCHER", "CMAKE_CXX_LINKER_LAUNCHER", NULL};

/* The nearest folder above the program that has a cache, to be freed, or NULL. */
static char *read_cache(const char *program, struct buffer *cache)
{
    AUTO_FREE char *here = realpath(".", NULL);
    AUTO_FREE char *folder = *program == '/' || !here ? string_copy(program) : string_format("%s/%s", here, program);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = 0;
        AUTO_FREE char *path = string_format("%s/CMakeCache.txt", folder);
        if (file_try_read(path, cache))
            return string_copy(folder);
    }
    return NULL;
}

/* To be freed; empty if there is none. */
static char *cached_value(struct buffer *cache, const char *name)
{
    AUTO_FREE char *start = string_format("\n%s:", name);
    const char *entry = strstr(buffer_as_string(cache), start), *equals = entry ? strchr(entry, '=') : NULL;
    return equals ? string_copy_length(equals + 1, strcspn(equals + 1, "\n")) : string_copy("");
}

static struct error *set_launcher(struct workspace *work, const char *launcher, bool is_wanted)
{
    CLEANUP(buffer_deinit) struct buffer cache = {0}, text = {0};
    AUTO_FREE char *folder = read_cache(work->request->program, &cache);
    AUTO_FREE char *cmake = cached_value(&cache, "CMAKE_COMMAND");
    /* A cache that was copied from elsewhere is for the build to deal with. */
    AUTO_FREE char *home = cached_value(&cache, "CMAKE_CACHEFILE_DIR");
    if (!folder || !file_is_regular(cmake) || !file_is_same(home, folder))
        return NULL;
    for (const char *const *name = cmake_launcher_variables; *name; name++) {
        AUTO_FREE char *old = cached_value(&cache, *name);
        if (text_starts_with(old, launcher) == is_wanted)
            continue;
        const char *own = is_wanted ? old : old + strlen(launcher) + (old[strlen(launcher)] == ';');
        AUTO_FREE char *option = is_wanted ? string_format("-D%s=%s%s%s", *name, launcher, *own ? ";" : "", own)
                                 : *own    ? string_format("-D%s=%s", *name, own)
                                           : string_format("-U%s", *name);
        text_append_shell_word(&text, option);
        buffer_text(&text, " ");
    }
    if (!text.count)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer command = {0};
    text_append_shell_word(&command, cmake);
    buffer_format(&command, " --no-warn-unused-cli %s", buffer_as_string(&text));
    text_append_shell_word(&command, folder);
    return workspace_run(work, &(struct work_command){.role = "CMake", .text = buffer_as_string(&command)}, NULL);
}

struct error *cmake_add_launcher(struct workspace *work, const char *launcher)
{
    return set_launcher(work, launcher, true);
}

struct error *cmake_remove_launcher(struct workspace *work, const char *launcher)
{
    int earlier = work->supervisor.stop_signal;
    work->supervisor.stop_signal = 0;
    struct error *error = set_launcher(work, launcher, false);
    if (earlier)
        work->supervisor.stop_signal = earlier;
    return error;
}
