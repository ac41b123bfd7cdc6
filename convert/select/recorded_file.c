#include "convert/select/recorded_file.h"

#include "binary/recorded_paths.h"

#include <string.h>

enum likeness {
    LIKENESS_NONE,
    LIKENESS_OPENS,
    LIKENESS_SAME_BUILD,
    LIKENESS_USABLE,
};

struct search {
    const struct module *module;
    const struct binary_options *options;
    struct binary *best;
    enum likeness likeness;
    struct error *first_error;
};

static void consider(struct search *search, struct error *error, struct binary *binary)
{
    if (error) {
        if (search->first_error)
            error_destroy(error);
        else
            search->first_error = error;
        return;
    }
    const struct build_id *id = &search->module->build_id;
    enum likeness likeness = id->size && !build_id_matches(id, binary_build_id(binary)) ? LIKENESS_OPENS
                             : id->size && !binary_describes_its_code(binary)           ? LIKENESS_SAME_BUILD
                                                                                        : LIKENESS_USABLE;
    if (likeness <= search->likeness) {
        binary_destroy(binary);
        return;
    }
    binary_destroy(search->best);
    search->best = binary;
    search->likeness = likeness;
}

static void try_path(struct search *search, const char *path)
{
    if (!path || search->likeness == LIKENESS_USABLE)
        return;
    struct binary *binary;
    struct error *error = binary_open(path, search->options, &binary);
    consider(search, error, binary);
}

static void try_held(struct search *search, const struct held_file *held)
{
    if (!held)
        return;
    struct binary *binary;
    struct error *error = held_file_open(held, search->module->path, search->options, &binary);
    if (!error && search->module->is_code_hash)
        binary_assume_build_id(binary, &held->build_id);
    consider(search, error, binary);
}

static void try_everywhere(struct search *search, const struct held_file *held)
{
    const struct module *module = search->module;
    try_held(search, held);
    CLEANUP(string_vector_deinit)
    string_vector paths = recorded_paths(module->path, &module->build_id, module->inode, search->options);
    VECTOR_EACH(path, &paths)
        try_path(search, *path);
    if (module->build_id.size && search->likeness < LIKENESS_SAME_BUILD) {
        AUTO_FREE char *found = binary_find_by_build_id(&module->build_id, search->options);
        try_path(search, found);
    }
}

static struct error *not_in_store(struct search *search)
{
    const struct module *module = search->module;
    error_destroy(search->first_error);
    binary_destroy(search->best);
    return error_detail(error_new("the store has no usable copy of %s, build %s", module->path,
                                  build_id_format(&module->build_id).text),
                        "Add that build with 'hotfeed store add-binary', or pass it with --binary.");
}

struct error *recorded_file_open(const struct conversion *conversion, const struct module *module,
                                 struct binary **binary)
{
    const struct held_file *held = held_files_find(conversion->options.source.held, &module->build_id, module->inode);
    if (held && !module->build_id.size && held_file_has_changed(held))
        return error_detail(error_new("%s was overwritten during the run", module->path),
                            "Keep the file as it is until the profile is written.");
    struct search search = {.module = module, .options = &conversion->options.binaries};
    try_everywhere(&search, held);
    if (binary_source_is_store(&conversion->options.source) && module->build_id.size &&
        search.likeness < LIKENESS_SAME_BUILD)
        return not_in_store(&search);
    *binary = search.best;
    if (!search.best)
        return error_detail(search.first_error, "The recording names this file. If it is elsewhere now, pass it with "
                                                "--binary, or its root folder with --symfs.");
    error_destroy(search.first_error);
    return NULL;
}

bool recorded_file_is_other_version(const struct conversion *conversion, const struct module *module,
                                    const struct binary *binary)
{
    struct inode inode = binary_inode(binary);
    if (!module->inode.number || inode_matches(module->inode, inode))
        return false;
    VECTOR_EACH(other, &conversion->counts->modules)
        if (strcmp((*other)->path, module->path) == 0 &&
            (inode_matches((*other)->inode, inode) || build_id_matches(&(*other)->build_id, binary_build_id(binary))))
            return true;
    return false;
}
