#include "binary/demangle.h"

#include "base/memory.h"

#include <libiberty/demangle.h>
#include <string.h>

enum {
    LONGEST_STRUCTOR = 8192 /* libiberty takes about 70 bytes of stack for each character, and has no limit here */
};

static void remove_numbered_suffix(char *name, const char *suffix)
{
    char *start = strstr(name, suffix);
    if (!start)
        return;
    const char *rest = start + strlen(suffix);
    rest += strspn(rest, "0123456789");
    memmove(start, rest, strlen(rest) + 1);
}

char *demangle(const char *name)
{
    char *plain = string_copy(name);
    remove_numbered_suffix(plain, ".__uniq.");
    remove_numbered_suffix(plain, ".llvm.");
    /* Rust comes first, since its older names are also valid C++ ones. */
    char *readable = rust_demangle(plain, DMGL_NO_OPTS);
    if (!readable)
        readable = cplus_demangle_v3(plain, DMGL_NO_OPTS);
    if (!readable)
        return plain;
    free(plain);
    return readable;
}

unsigned demangle_structor_variant(const char *name)
{
    if (strnlen(name, LONGEST_STRUCTOR) == LONGEST_STRUCTOR)
        return 0;
    enum gnu_v3_dtor_kinds destructor = is_gnu_v3_mangled_dtor(name);
    /* The destructors are numbered from D0, which is no variant of the others. */
    return destructor ? (unsigned)destructor - gnu_v3_deleting_dtor : (unsigned)is_gnu_v3_mangled_ctor(name);
}
