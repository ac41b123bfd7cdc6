#include "views/stacks/module_files.h"

#include "base/file.h"
#include "convert/select/kernel.h"
#include "convert/select/match.h"
#include "convert/select/recorded_file.h"

#include <string.h>

static bool stands_for(const struct binary *binary, const struct module *module)
{
    if (module->build_id.size && binary_build_id(binary)->size)
        return build_id_matches(&module->build_id, binary_build_id(binary));
    if (module->kind == MODULE_KERNEL)
        return kernel_could_be(module, binary) && kernel_has_name_of(module, binary);
    return module->kind == MODULE_UNMAPPED ||
           strcmp(path_base_name(module->path), path_base_name(binary_path(binary))) == 0;
}

struct error *module_files_name(struct module_files *files, const char *path, bool may_be_other)
{
    struct binary *binary;
    TRY(binary_open(path, &files->conversion->options.binaries, &binary));
    VECTOR_PUSH(&files->named, binary);
    bool fits = may_be_other;
    VECTOR_EACH(module, &files->conversion->counts->modules) {
        if (!stands_for(binary, *module) || MAP_FIND(&files->found, (uintptr_t)*module, 0))
            continue;
        *MAP_PUT(&files->found, (uintptr_t)*module, 0) =
            (struct module_file){(uintptr_t)*module, 0, binary, true, NULL};
        fits = true;
    }
    if (fits)
        return NULL;
    return error_detail(error_new("%s is not a binary that was recorded", path),
                        "Pass the recorded build with --binary, or record again.");
}

static bool is_notable(const struct counts *counts, const struct module *module)
{
    uint64_t samples = 0;
    VECTOR_EACH(tally, &counts->tallies)
        samples += (*tally)->module == module ? (*tally)->samples : 0;
    return share_of(samples, counts->samples) >= MATCH_NOTABLE_SHARE;
}

static struct binary *open_recorded(const struct conversion *conversion, const struct module *module)
{
    struct binary *binary = NULL;
    struct error *error = recorded_file_open(conversion, module, &binary);
    if (!error && (module->build_id.size ? !build_id_matches(&module->build_id, binary_build_id(binary))
                                         : recorded_file_is_other_version(conversion, module, binary))) {
        binary_destroy(binary);
        error = error_detail(error_new("it has changed since the recording"), "Pass the recorded build with --binary.");
    }
    if (!error)
        return binary;
    warnings_add(is_notable(conversion->counts, module) ? conversion->warnings : NULL,
                 error_context(error, "no symbols for %s", module_shown_path(module)));
    return NULL;
}

const struct binary *module_files_find(struct module_files *files, const struct module *module)
{
    struct module_file *file = MAP_FIND(&files->found, (uintptr_t)module, 0);
    if (!file) {
        file = MAP_PUT(&files->found, (uintptr_t)module, 0);
        file->binary = module && module->kind == MODULE_FILE ? open_recorded(files->conversion, module) : NULL;
    }
    return file->binary;
}

struct code_names *module_files_names(struct module_files *files, const struct module *module)
{
    struct module_file *file = MAP_PUT(&files->found, (uintptr_t)module, 0);
    const char *path = module->kind == MODULE_FILE ? module->path : binary_path(file->binary);
    if (!file->names)
        file->names = code_names_create(file->binary, path_base_name(path), files->conversion->warnings);
    return file->names;
}

bool module_is_other_build(const struct module *module, const struct module *other)
{
    if (module == other || module->kind != MODULE_FILE || other->kind != MODULE_FILE ||
        strcmp(path_base_name(module->path), path_base_name(other->path)) != 0)
        return false;
    if (module->build_id.size && other->build_id.size)
        return !build_id_matches(&module->build_id, &other->build_id);
    return strcmp(module->path, other->path) != 0;
}

bool module_address(const struct module *module, const struct binary *binary, uint64_t place, uint64_t *address)
{
    *address = place + (module->kind == MODULE_KERNEL ? kernel_origin(module, binary) : 0);
    if (module->kind == MODULE_FILE && !binary_address_of_offset(binary, place, address))
        return false;
    return binary_code_at(binary, *address).size > 0;
}

void module_files_deinit(struct module_files *files)
{
    VECTOR_EACH(file, &files->found) {
        code_names_destroy(file->names);
        if (file->binary && !file->is_named)
            binary_destroy(file->binary);
    }
    VECTOR_EACH(binary, &files->named)
        binary_destroy(*binary);
    MAP_DEINIT(&files->found);
    VECTOR_DEINIT(&files->named);
}
