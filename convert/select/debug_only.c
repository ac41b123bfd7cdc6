#include "convert/select/debug_only.h"

#include "convert/select/ranking.h"
#include "convert/select/recorded_file.h"

/* Takes `code` and the error of opening it over. */
static bool join(struct binary **debug, struct binary *code, struct error *error)
{
    if (!error && !binary_is_debug_file(code)) {
        error = binary_use_debug_file(code, binary_path(*debug));
        if (!error) {
            binary_destroy(*debug);
            *debug = code;
            return true;
        }
    }
    error_destroy(error);
    binary_destroy(code);
    return false;
}

struct error *debug_only_join_code(struct binary **binary, const struct conversion *conversion)
{
    if (!binary_is_debug_file(*binary))
        return NULL;
    /* The debug info is at hand, so what other searches for it find is of no interest. */
    struct conversion quiet = *conversion;
    quiet.options.binaries.warnings = NULL;
    quiet.options.binaries.debuginfod = false;
    const struct build_id *id = binary_build_id(*binary);
    const struct module *recorded = NULL;
    VECTOR_EACH(item, &conversion->counts->modules) {
        const struct module *module = *item;
        bool same_build = build_id_matches(&module->build_id, id);
        if (module->kind != MODULE_FILE || (module->build_id.size && !same_build))
            continue;
        recorded = same_build ? module : recorded;
        struct binary *code = NULL;
        struct error *error = recorded_file_open(&quiet, module, &code);
        if (join(binary, code, error))
            return NULL;
    }
    AUTO_FREE char *found = binary_find_by_build_id(id, &conversion->options.binaries);
    struct binary *code = NULL;
    struct error *error = found ? binary_open(found, &quiet.options.binaries, &code) : NULL;
    if (found && join(binary, code, error))
        return NULL;
    error = error_new("%s is a separate debug file, which holds no code", binary_path(*binary));
    if (recorded)
        error_detail(error, "Its binary ran as %s, which is gone or has changed.", recorded->path);
    else
        ranking_detail(error_detail(error, "It belongs to no binary in the recording."), conversion);
    return error_detail(error,
                        "Pass the binary that ran with --binary, and its debug file's directory with --debug-dir.");
}
