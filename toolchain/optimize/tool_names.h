/* The tools that a wrapper stands in for. The interceptor shares this, and so it uses nothing but libc. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Also with a target and a version, as in x86_64-linux-gnu-gcc-12. */
static inline bool tool_has_stem(const char *name, const char *stem)
{
    const char *dash = strrchr(name, '-');
    bool has_version = dash && dash[1] && !dash[1 + strspn(dash + 1, "0123456789.")];
    size_t end = has_version ? (size_t)(dash - name) : strlen(name), length = strlen(stem);
    return end >= length && memcmp(name + end - length, stem, length) == 0 &&
           (end == length || name[end - length - 1] == '-');
}

static inline bool tool_is_cache(const char *name)
{
    return strcmp(name, "ccache") == 0 || strcmp(name, "sccache") == 0;
}

static inline bool tool_is_wrapped(const char *name)
{
    static const char *const stems[] = {"cc", "c++", "gcc", "g++", "clang", "clang++", "strip"};
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++)
        if (tool_has_stem(name, stems[i]))
            return true;
    return strcmp(name, "rustc") == 0 || tool_is_cache(name);
}
