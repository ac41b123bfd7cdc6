#include "fleet/pull/stored_binaries.h"

#include "binary/identity.h"
#include "convert/select/ranking.h"
#include "fleet/store/binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct stored_binary *find_pinned(const stored_binary_list *pinned, const char *id)
{
    VECTOR_EACH(binary, pinned)
        if (strcmp(binary->build_id, id) == 0)
            return binary;
    return NULL;
}

/* Opens the file and removes its name. Frees the path, which may be NULL. */
static int take_file(char *path, struct error **error)
{
    if (!path)
        return -1;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && !*error)
        *error = error_from_errno(errno, "cannot open %s", path);
    unlink(path);
    free(path);
    return descriptor;
}

static struct error *fetch_files(struct store *store, const struct build_id *id, const char *parent, int *code,
                                 int *debug)
{
    AUTO_FREE char *folder = string_format("%s/hotfeed-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_detail(error_from_errno(errno, "cannot create a folder in %s", parent),
                            "Set TMPDIR to a folder with room for the binaries.");
    struct fetched_binary fetched;
    struct error *error = binaries_fetch(store, id, "binary", folder, &fetched);
    *code = take_file(fetched.path, &error);
    *debug = take_file(fetched.debug_path, &error);
    AUTO_FREE char *inner = string_format("%s/%s", folder, build_id_format(id).text);
    rmdir(inner);
    rmdir(folder);
    return error;
}

static struct error *fetch_one(struct stored_binaries *binaries, struct store *store, const struct module *module,
                               const struct binary_request *request, struct warnings *warnings)
{
    struct build_id_text id = build_id_format(&module->build_id);
    const struct stored_binary *pinned = request->pinned ? find_pinned(request->pinned, id.text) : NULL;
    if (request->pinned && !pinned)
        return NULL;
    AUTO_CLOSE int code = -1, debug = -1;
    struct error *error = fetch_files(store, &module->build_id, request->temporary_folder, &code, &debug);
    if (error && error->system_code == EBADMSG && !request->strict) {
        warnings_add(warnings, error);
        return NULL;
    }
    TRY(error);
    if (code < 0 && pinned)
        return error_detail(error_new("the store no longer has %s, build %s", module->path, id.text),
                            "Add it again with 'hotfeed store add-binary'.");
    if (code < 0)
        return NULL;
    struct binary_identity identity;
    TRY(binary_identify(code, module->path, &identity));
    bool has_debug_info = identity.has_debug_info || debug >= 0;
    if (pinned && !pinned->has_debug_info && has_debug_info && request->needs_debug_info)
        return NULL;
    VECTOR_PUSH(&binaries->list, (struct stored_binary){arena_string(&binaries->arena, id.text),
                                                        arena_string(&binaries->arena, module->path), has_debug_info});
    held_files_add_as(&binaries->held, code, debug, &module->build_id);
    code = debug = -1;
    return NULL;
}

struct error *stored_binaries_fetch(struct stored_binaries *binaries, struct store *store, const struct counts *counts,
                                    const struct binary_request *request, struct warnings *warnings)
{
    AUTO_MAP key_set used = {0};
    VECTOR_EACH(tally, &counts->tallies) {
        MAP_PUT(&used, (uintptr_t)(*tally)->module, 0);
        MAP_PUT(&used, (uintptr_t)(*tally)->program, 0);
    }
    for (size_t i = 0; i < counts->call_stacks.sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(&counts->call_stacks, i);
        for (size_t level = 0; level < stack->depth; level++)
            MAP_PUT(&used, (uintptr_t)call_stacks_frame(&counts->call_stacks, stack, level)->module, 0);
    }
    struct error *error = NULL;
    VECTOR_EACH(module, &counts->modules)
        if (!error && (*module)->kind == MODULE_FILE && (*module)->build_id.size &&
            MAP_FIND(&used, (uintptr_t)*module, 0) &&
            (request->with_system_libraries || !module_is_system_library(*module)))
            error = fetch_one(binaries, store, *module, request, warnings);
    return error;
}

void stored_binaries_deinit(struct stored_binaries *binaries)
{
    held_files_deinit(&binaries->held);
    VECTOR_DEINIT(&binaries->list);
    arena_deinit(&binaries->arena);
}
