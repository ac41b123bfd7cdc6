#include "profile/homes.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

char *home_add(const char *name, const char *home)
{
    return home ? string_format("%s@%s", name, home) : string_copy(name);
}

const char *home_of(const char *name)
{
    const char *sign = strchr(name, '@');
    return sign && sign != name ? sign + 1 : NULL;
}

char *home_remove(const char *name)
{
    const char *home = home_of(name);
    return home ? string_copy_length(name, (size_t)(home - 1 - name)) : string_copy(name);
}

bool home_is_end_of(const char *home, const char *path)
{
    const char *name = path_base_name(path);
    size_t length = strlen(home);
    if (!strpbrk(home, "./"))
        return length && length == strcspn(name, ".") && text_starts_with(name, home);
    return text_ends_with(path, home) && (!path[length] || path[strlen(path) - length - 1] == '/');
}

const char *home_set_apart(const char *home, const char *path, const char *rival)
{
    while (*home && home_is_end_of(home, rival)) {
        const char *slash = home - path > 1 ? memrchr(path, '/', (size_t)(home - 1 - path)) : NULL;
        if (!slash && (home == path || *path == '/'))
            return "";
        home = slash ? slash + 1 : path;
    }
    return home;
}

void home_set_aside(struct profile *profile, const char *name)
{
    AUTO_FREE char *homeless = home_add(name, "");
    profile_rename(profile, name, homeless);
}

string_list home_safe_symbols(const struct profile *profile)
{
    CLEANUP(interner_deinit) struct interner yielded = {0};
    VECTOR_EACH(function, &profile->functions) {
        AUTO_FREE char *plain = home_of((*function)->name) ? home_remove((*function)->name) : NULL;
        if (plain && !profile_find(profile, plain))
            interner_string(&yielded, plain);
    }
    string_list symbols = {0};
    VECTOR_EACH(name, &profile->symbols)
        if (interner_find(&yielded, *name, strlen(*name)) == SIZE_MAX)
            VECTOR_PUSH(&symbols, *name);
    return symbols;
}

void home_move_in(struct profile *profile, const char *path)
{
    VECTOR_EACH(function, &profile->functions) {
        const char *name = (*function)->name, *home = home_of(name);
        if (!home || !home_is_end_of(home, path))
            continue;
        AUTO_FREE char *plain = home_remove(name);
        AUTO_FREE char *unused = home_add(name, "");
        profile_rename(profile, plain, unused);
        profile_rename(profile, name, plain);
    }
}
