#include "toolchain/check/check_llvm.h"

#include "binary/library.h"

#include <dlfcn.h>

enum {
    OLDEST_VERSION = 14,
    REFERENCE_VERSION = 19,
    NEWEST_VERSION = 40, /* to look for, unless the IR asks for more */
};

static void *open_version(unsigned version)
{
    static const char *const names[][2] = {{"libLLVM.so.", ".1"}, {"libLLVM-", ".so.1"}, {"libLLVM-", ".so"}};
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(names); i++) {
        AUTO_FREE char *name = string_format("%s%u%s", names[i][0], version, names[i][1]);
        library = dlopen(name, RTLD_LAZY);
    }
    return library;
}

static void *open_for(unsigned version)
{
    unsigned oldest = MAX_OF(version, OLDEST_VERSION), newest = MAX_OF(version, NEWEST_VERSION);
    void *library = NULL;
    for (unsigned step = 0; !library && step <= newest - oldest; step++)
        library = open_version(version ? oldest + step : newest - step);
    return library;
}

static struct error *bind_function(void *library, const char *name, void *pointer)
{
    if (library_function(library, name, pointer))
        return NULL;
    return error_detail(error_new("this libLLVM lacks %s", name), "Use LLVM %d or newer.", OLDEST_VERSION);
}

struct error *llvm_load(struct llvm *llvm, const char *path, unsigned version)
{
    void *library = path ? dlopen(path, RTLD_LAZY) : open_for(version);
    if (!library) {
        struct error *error =
            path ? error_new("cannot load libLLVM: %s", dlerror())
                 : error_new("found no libLLVM of version %u or newer", MAX_OF(version, OLDEST_VERSION));
        error_detail(error,
                     "Install the package libllvm%u (Debian, Ubuntu) or llvm-libs (Fedora, Arch), or name the library "
                     "with --libllvm.",
                     version ? MAX_OF(version, OLDEST_VERSION) : REFERENCE_VERSION);
        return error_detail(error, "Checking with --binary needs no LLVM.");
    }
#define ENTRY(result, name, ...) {"LLVM" #name, offsetof(struct llvm, name)},
    static const struct {
        const char *name;
        size_t field;
    } entries[] = {LLVM_FUNCTIONS(ENTRY)};
#undef ENTRY
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        TRY(bind_function(library, entries[i].name, (char *)llvm + entries[i].field));
    return NULL;
}
