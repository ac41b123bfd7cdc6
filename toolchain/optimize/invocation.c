#include "toolchain/optimize/invocation.h"

#include "base/file.h"
#include "base/text.h"

#include <ar.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct reader {
    struct invocation invocation;
    bool has_objects, has_units, names_header_language, stops_before_link, takes_no_flags;
};

/* The list has a space before and after each word. */
static bool is_among(const char *word, const char *list)
{
    AUTO_FREE char *spaced = string_format(" %s ", word);
    return strstr(list, spaced);
}

static bool has_extension(const char *name, const char *list)
{
    const char *dot = strrchr(name, '.');
    return dot && is_among(dot + 1, list);
}

bool name_is_c_family_source(const char *name)
{
    return has_extension(name, " c cc cp cpp cxx c++ C CPP cppm ixx i ii m mm ");
}

char *argument_without_stripping(const char *argument)
{
    if (!text_starts_with(argument, "-Wl,"))
        return strcmp(argument, "-s") == 0 ? NULL : string_copy(argument);
    CLEANUP(buffer_deinit) struct buffer kept = {0};
    AUTO_FREE char *options = string_copy(argument + strlen("-Wl,"));
    for (char *rest = options; rest;) {
        const char *option = strsep(&rest, ",");
        if (!is_among(option, " -s -S --strip-all --strip-debug -strip-all -strip-debug "))
            buffer_format(&kept, ",%s", option);
    }
    return kept.count ? string_format("-Wl%s", buffer_as_string(&kept)) : NULL;
}

static bool holds_machine_code(const char *path)
{
    char start[SARMAG] = {0};
    AUTO_CLOSE int file = file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return file >= 0 && read(file, start, sizeof start) == SARMAG &&
           (memcmp(start, ELFMAG, SELFMAG) == 0 || memcmp(start, ARMAG, SARMAG) == 0);
}

/* The files tell, since a project's own tool may have such a name as comment-strip. */
bool arguments_only_strip(char *const *arguments)
{
    bool has_file = false;
    for (; *arguments; arguments++) {
        if (is_among(*arguments, " -s -S -g -d -x -X -p --strip-all --strip-debug --strip-unneeded "))
            continue;
        if (!holds_machine_code(*arguments))
            return false;
        has_file = true;
    }
    return has_file;
}

static void read_word(struct reader *reader, const char *word)
{
    if (*word != '-' && (name_is_c_family_source(word) || has_extension(word, " rs h hh hpp hxx "))) {
        AUTO_FREE char *path = realpath(word, NULL);
        VECTOR_PUSH(&reader->invocation.sources, string_copy(path ? path : word));
    }
    reader->has_units |= *word != '-' && (name_is_c_family_source(word) || has_extension(word, " rs "));
    reader->names_header_language |= is_among(word, " c-header c++-header -xc-header -xc++-header ");
    const char *level = text_starts_with(word, "-O") ? word + strlen("-O") : strstr(word, "opt-level=");
    if (level)
        reader->invocation.optimizes = !text_ends_with(level, "0");
    reader->has_objects |= *word != '-' && has_extension(word, " o a lo obj os so ");
    reader->stops_before_link |= is_among(word, " -c -S -fsyntax-only --precompile --analyze -emit-ast ");
    reader->takes_no_flags |= is_among(word, " -E -M -MM -cc1 -cc1as ");
    reader->invocation.uses_lto |= is_among(word, " -flto -fuse-ld=lld ") || text_starts_with(word, "-flto=");
}

struct invocation invocation_read(char *const *arguments)
{
    struct reader reader = {0};
    for (; *arguments; arguments++) {
        CLEANUP(buffer_deinit) struct buffer file = {0};
        /* A pipe could not be read again. */
        if (**arguments != '@' || !file_is_regular(*arguments + 1) || !file_try_read(*arguments + 1, &file)) {
            read_word(&reader, *arguments);
            continue;
        }
        for (char *rest = (char *)buffer_as_string(&file); rest;)
            read_word(&reader, strsep(&rest, " \t\r\n\"'"));
    }
    if (reader.takes_no_flags) {
        invocation_deinit(&reader.invocation);
        return (struct invocation){0};
    }
    /* A header is precompiled without -c too. */
    reader.invocation.links =
        !reader.stops_before_link && !reader.names_header_language && (reader.has_objects || reader.has_units);
    return reader.invocation;
}

void invocation_deinit(struct invocation *invocation)
{
    string_vector_deinit(&invocation->sources);
}
