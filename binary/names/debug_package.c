#include "binary/names/debug_package.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf_file.h"
#include "binary/recorded_paths.h"

#include <string.h>

static const char DPKG_LISTS[] = "/var/lib/dpkg/info";

static bool file_has_line(const char *path, const char *line)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    AUTO_FREE char *wanted = string_format("\n%s\n", line);
    buffer_text(&text, "\n");
    return file_try_read(path, &text) && memmem(text.items, text.count, wanted, strlen(wanted));
}

/* To be freed, or NULL. A package may list /lib where the file is found as /usr/lib. */
static char *owner_in_dpkg(const char *path)
{
    CLEANUP(string_vector_deinit) string_vector names = folder_list(DPKG_LISTS);
    for (const char *listed = path; listed; listed = text_starts_with(listed, "/usr/") ? listed + strlen("/usr") : NULL)
        VECTOR_EACH(name, &names) {
            AUTO_FREE char *list = string_format("%s/%s", DPKG_LISTS, *name);
            if (text_ends_with(*name, ".list") && file_has_line(list, listed))
                return string_format("%.*s", (int)MIN_OF(strcspn(*name, ":"), strlen(*name) - strlen(".list")), *name);
        }
    return NULL;
}

/* A few have a debug package in the main archive, in place of the automatic one. */
static char *describe_debian_package(const char *owner)
{
    const char *python = owner + (text_starts_with(owner, "lib") ? strlen("lib") : 0);
    if (text_starts_with(python, "python3."))
        return string_format("%.*s-dbg", (int)strcspn(owner, "-"), owner);
    if (text_starts_with(owner, "openjdk-"))
        return string_format("%.*s-dbg", (int)(strlen("openjdk-") + strcspn(owner + strlen("openjdk-"), "-")), owner);
    return strcmp(owner, "libc6") == 0 ? string_copy("libc6-dbg")
                                       : string_format("%s-dbgsym from the debug archive", owner);
}

/* NULL if unknown. */
static const char *debuginfod_server(void)
{
    static const struct {
        const char *line, *server;
    } servers[] = {
        {"ID=debian", "https://debuginfod.debian.net"},
        {"ID=ubuntu", "https://debuginfod.ubuntu.com"},
        {"ID=fedora", "https://debuginfod.fedoraproject.org"},
        {"ID=arch", "https://debuginfod.archlinux.org"},
    };
    for (size_t i = 0; i < COUNT_OF(servers); i++)
        if (file_has_line("/etc/os-release", servers[i].line))
            return servers[i].server;
    return NULL;
}

char *debug_package_advice(const struct binary *binary)
{
    const char *path = binary->path;
    if (binary->options.stays_in_file || binary_is_kernel(binary) ||
        (!path_is_system_program(path) && !path_is_system_library(path)))
        return NULL;
    /* The user's own program may be installed there too, but a distribution's has had its debug info split off. */
    if (!binary_debug_link(binary) && !binary_has_section(binary, ".gnu_debugdata"))
        return NULL;
    AUTO_FREE char *owner = owner_in_dpkg(path);
    AUTO_FREE char *package = owner ? describe_debian_package(owner) : string_copy("its debug package");
    if (binary->options.debuginfod)
        return string_format("install %s", package);
    const char *server = debuginfod_server();
    return server ? string_format("install %s, or set DEBUGINFOD_URLS=%s", package, server)
                  : string_format("install %s, or set DEBUGINFOD_URLS to the distribution's server", package);
}
