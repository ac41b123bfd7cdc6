#include "fleet/pull/stored_binaries.h"

#include "binary/identity.h"
#include "convert/select/ranking.h"
#include "fleet/store/binaries.h"

#include <errno.h>
#include <string.h>

struct stored_binary *stored_binary_find(const stored_binary_list *list, const char *id)
{
    VECTOR_EACH(binary, list)
        if (strcmp(binary->build_id, id) == 0)
            return binary;
    return NULL;
}

static struct error *fetch_one(struct stored_binaries *binaries, struct store *store, const struct module *module,
                               const struct binary_request *request, struct warnings *warnings)
{
    struct build_id_text id = build_id_format(&module->build_id);
    const struct stored_binary *pinned = request->pinned ? stored_binary_find(request->pinned, id.text) : NULL;
    if (request->pinned && !pinned)
        return NULL;
    CLEANUP(held_files_deinit) struct held_files fetched = {0};
    struct error *error = binaries_fetch(store, &module->build_id, request->temporary_folder, &fetched, NULL);
    if (error && error->system_code == EBADMSG && !request->strict) {
        warnings_add(warnings, error);
        return NULL;
    }
    TRY(error);
    if (!fetched.list.count && pinned)
        return error_detail(error_new("the store no longer has %s, build %s", module->path, id.text),
                            "Add it again with 'hotfeed store add-binary'.");
    if (!fetched.list.count)
        return NULL;
    struct binary_identity identity;
    TRY(binary_identify(fetched.list.items->descriptor, module->path, &identity));
    /* A second file is the original of a binary from BOLT. */
    bool has_debug_info =
        identity.has_debug_info || fetched.list.items->debug_descriptor >= 0 || fetched.list.count > 1;
    if (pinned && !pinned->has_debug_info && has_debug_info && request->needs_debug_info)
        return NULL;
    VECTOR_PUSH(&binaries->list,
                (struct stored_binary){arena_string(&binaries->arena, id.text),
                                       arena_string(&binaries->arena, module->path), has_debug_info, false});
    VECTOR_APPEND(&binaries->held.list, &fetched.list);
    fetched.list.count = 0;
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
