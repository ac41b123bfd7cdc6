#include "profile/edits/unit_names.h"

#include "base/file.h"
#include "profile/edits/source_marks.h"
#include "profile/homes.h"

#include <string.h>

static uint64_t hash_of(const char *text)
{
    return hash_bytes(text, strlen(text));
}

char *unit_name_plain(const char *name)
{
    const char *suffix = strstr(name, ".lto_priv.");
    return suffix ? string_copy_length(name, (size_t)(suffix - name)) : home_remove(name);
}

bool unit_path_is_header(const char *path)
{
    const char *extension = strrchr(path_base_name(path), '.');
    return !extension || extension[1] == 'h';
}

static void add_name(struct unit_names *names, const char *name, const char *path)
{
    MAP_PUT(&names->paths, hash_of(name), 0)->text = path;
    AUTO_FREE char *plain = unit_name_plain(name);
    if (strcmp(plain, name) != 0)
        MAP_PUT(&names->namesakes, hash_of(plain), hash_of(path))->text = name;
}

void unit_names_init(struct unit_names *names, const struct profile *profile)
{
    *names = (struct unit_names){0};
    struct cursor cursor;
    const char *directory;
    struct error *error = source_marks_open(profile, &cursor, &directory);
    CLEANUP(marked_file_deinit) struct marked_file file = {0};
    while (!error && marked_file_read(&file, &cursor))
        VECTOR_EACH(mark, &file.marks)
            VECTOR_EACH(name, &mark->names)
                add_name(names, *name, file.path);
    error_destroy(error);
}

const char *unit_names_path(const struct unit_names *names, const char *name)
{
    const struct name_in_file *found = MAP_FIND(&names->paths, hash_of(name), 0);
    return found ? found->text : NULL;
}

const char *unit_names_resolve(const struct unit_names *names, const char *unit, const char *name)
{
    const struct name_in_file *found = unit ? MAP_FIND(&names->namesakes, hash_of(name), hash_of(unit)) : NULL;
    return found ? found->text : name;
}

const char *unit_names_enter(const struct unit_names *names, const char *unit, const char *name)
{
    const char *path = names->namesakes.count ? unit_names_path(names, unit_names_resolve(names, unit, name)) : NULL;
    return path && !unit_path_is_header(path) ? path : unit;
}

void unit_names_deinit(struct unit_names *names)
{
    MAP_DEINIT(&names->paths);
    MAP_DEINIT(&names->namesakes);
}
