#include "binary/recorded_paths.h"

#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

/* With merged /usr, one file can be recorded under either name. */
static bool matches_below_root_or_usr(const char *path, const char *pattern, int flags)
{
    return fnmatch(pattern, path + (text_starts_with(path, "/usr/") ? strlen("/usr") : 0), flags) == 0;
}

bool path_is_system_library(const char *path)
{
    return matches_below_root_or_usr(path, "/lib/*.so*", FNM_PATHNAME) ||
           matches_below_root_or_usr(path, "/lib[36][24]/*.so*", FNM_PATHNAME) ||
           matches_below_root_or_usr(path, "/lib64/glibc-hwcaps/*.so*", 0) ||
           matches_below_root_or_usr(path, "/lib/*-linux-*/*.so*", 0);
}

bool path_is_system_program(const char *path)
{
    return matches_below_root_or_usr(path, "/bin/*", 0) || matches_below_root_or_usr(path, "/sbin/*", 0) ||
           matches_below_root_or_usr(path, "/lib*/*", 0);
}

string_vector recorded_paths(const char *path, const struct build_id *id, struct inode inode,
                             const struct binary_options *options)
{
    string_vector paths = {0};
    if (options->symfs) {
        VECTOR_PUSH(&paths, string_format("%s/%s", options->symfs, path + (path[0] == '/')));
        VECTOR_PUSH(&paths, string_format("%s/%s", options->symfs, path_base_name(path)));
    }
    /* A symfs speaks of another machine, so this one's file must be able to prove that it is the same. */
    struct stat status;
    if (!options->symfs || id->size || (inode.number && stat(path, &status) == 0 && status.st_ino == inode.number))
        VECTOR_PUSH(&paths, string_copy(path));
    if (id->size && options->home) {
        struct build_id_text text = build_id_format(id);
        VECTOR_PUSH(&paths, string_format("%s/.debug/.build-id/%.2s/%s/elf", options->home, text.text, text.text + 2));
    }
    return paths;
}
