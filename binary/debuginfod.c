#include "binary/debuginfod.h"

#include "binary/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

struct debuginfod_client;

static struct {
    struct debuginfod_client *(*begin)(void);
    void (*end)(struct debuginfod_client *client);
    int (*find[2])(struct debuginfod_client *client, const unsigned char *id, int size, char **path);
    bool loaded;
} library;

/* Not linked, since it brings some thirty other libraries into every start. */
static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    library.loaded =
        handle && library_function(handle, "debuginfod_begin", (void *)&library.begin) &&
        library_function(handle, "debuginfod_end", (void *)&library.end) &&
        library_function(handle, "debuginfod_find_debuginfo", (void *)&library.find[DEBUGINFOD_DEBUG_FILE]) &&
        library_function(handle, "debuginfod_find_executable", (void *)&library.find[DEBUGINFOD_EXECUTABLE]);
}

struct error *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id, char **path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    *path = NULL;
    struct debuginfod_client *client = library.loaded ? library.begin() : NULL;
    if (!client)
        return error_detail(error_new("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 cannot be loaded"),
                            "Install it (on Debian: libdebuginfod1), or unset the variable.");
    AUTO_CLOSE int descriptor = library.find[kind](client, id->bytes, id->size, path);
    library.end(client);
    if (descriptor >= 0)
        return NULL;
    *path = NULL;
    const char *what = kind == DEBUGINFOD_EXECUTABLE ? "binary" : "debug file";
    if (descriptor == -ENOENT)
        return error_new("no server in DEBUGINFOD_URLS has the %s with build ID %s", what, build_id_format(id).text);
    return error_detail(error_new("debuginfod could not fetch the %s with build ID %s: %s", what,
                                  build_id_format(id).text, strerror(-descriptor)),
                        "Check DEBUGINFOD_URLS; DEBUGINFOD_VERBOSE=1 shows the requests.");
}
