#include "collect/sample.h"

#include "base/file.h"
#include "base/text.h"

bool mapping_path_is_memfd(const char *path)
{
    return text_starts_with(path, "/memfd:");
}

bool mapping_path_is_file(const char *path)
{
    static const char *const not_files[] = {
        "[", "//anon", "//toolong", "//enomem", "/anon_hugepage", "/dev/zero", "/SYSV", "anon_inode:",
    };
    for (size_t i = 0; i < COUNT_OF(not_files); i++)
        if (text_starts_with(path, not_files[i]))
            return false;
    return !mapping_path_is_memfd(path) && !text_starts_with(path_base_name(path), "libhugetlbfs.tmp.");
}
