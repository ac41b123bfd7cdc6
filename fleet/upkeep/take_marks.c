#include "fleet/upkeep/take_marks.h"

#include "base/text.h"
#include "convert/llvm/source_marking.h"
#include "fleet/store/marks.h"

#include <errno.h>

static struct error *mark_file(const char *path, struct profile *marked)
{
    struct binary *binary;
    TRY(binary_open(path, &(struct binary_options){0}, &binary));
    AUTO_FREE char *directory = realpath(".", NULL);
    struct error *error = marks_make_of_binary(marked, binary, text_or_empty(directory));
    binary_destroy(binary);
    return error;
}

struct error *take_marks(struct store *store, const char *path, const struct build_id *id, struct warnings *warnings)
{
    CLEANUP(profile_deinit) struct profile marked = {0};
    struct error *error = mark_file(path, &marked);
    if (!error && marked.source_marks.count) {
        error = marks_put(store, id, &marked);
        /* Credentials may be limited to the folder of binaries, and a pull can do without marks. */
        if (error && error->system_code != EACCES)
            return error;
    }
    warnings_add(warnings, error_context(error, "took no source marks of %s", path));
    return NULL;
}
