#include "collect/space/modules.h"

#include "base/file.h"
#include "base/text.h"

#include <elf.h>
#include <string.h>

static enum module_kind kind_of(const struct mapping *mapping, const char *path, bool is_binary)
{
    if (mapping->is_link_time)
        return MODULE_UNMAPPED;
    if (mapping->pid == PID_KERNEL)
        return MODULE_KERNEL;
    return mapping_path_is_file(path) || (is_binary && mapping_path_is_memfd(path)) ? MODULE_FILE : MODULE_OTHER;
}

static enum module_role role_of(const struct module *module)
{
    if (module->kind != MODULE_FILE)
        return ROLE_NONE;
    const char *name = path_base_name(module->path);
    if (strcmp(name, "linker") == 0 || strcmp(name, "linker64") == 0)
        return text_starts_with(module->path, "/system/") || text_starts_with(module->path, "/apex/") ? ROLE_LOADER
                                                                                                      : ROLE_PROGRAM;
    if (!text_ends_with(name, ".so") && !strstr(name, ".so."))
        return ROLE_PROGRAM;
    bool is_loader =
        text_starts_with(name, "ld-") || text_starts_with(name, "ld.so") || text_starts_with(name, "ld64.so");
    return is_loader ? ROLE_LOADER : ROLE_LIBRARY;
}

/* Some writers store zeros for a file that has no build ID. */
static struct build_id unless_zeros(const struct build_id *id)
{
    for (size_t i = 0; i < id->size; i++)
        if (id->bytes[i])
            return *id;
    return (struct build_id){0};
}

struct mapped_module *module_table_put(struct module_table *table, const struct mapping *mapping, bool is_binary)
{
    static const char deleted[] = " (deleted)";
    const char *path = interner_string(&table->paths, mapping->path && *mapping->path ? mapping->path : "//anon");
    struct module module = {.path = path, .build_id = unless_zeros(&mapping->build_id)};
    module.kind = kind_of(mapping, path, is_binary || module.build_id.size);
    if (module.kind == MODULE_FILE && !module.build_id.size)
        module.inode = (struct inode){mapping->inode, mapping->generation};

    struct {
        uint64_t path, kind;
        struct inode inode;
        uint8_t build_id[BUILD_ID_MOST_BYTES];
    } key = {(uintptr_t)path, module.kind, module.inode, {0}};
    memcpy(key.build_id, module.build_id.bytes, module.build_id.size);
    size_t number = interner_add(&table->keys, &key, sizeof key - sizeof key.build_id + module.build_id.size);
    if (number < table->modules.count)
        return table->modules.items[number];

    if (text_ends_with(path, deleted))
        module.path = arena_copy(&table->arena, path, strlen(path) - strlen(deleted));
    struct mapped_module *mapped = ARENA_NEW(&table->arena, struct mapped_module);
    *mapped = (struct mapped_module){.module = module, .recorded_path = path, .role = role_of(&module)};
    VECTOR_PUSH(&table->modules, mapped);
    return mapped;
}

/* The name under which a recording lists the module's build ID, as a number in `listed`, or SIZE_MAX. */
static size_t find_listed(const struct module_table *table, const struct interner *listed,
                          const struct mapped_module *mapped)
{
    /* The list goes by path, and does not say which of the files it means. */
    if (mapped->module.shares_path)
        return SIZE_MAX;
    const char *path = mapped->module.path;
    size_t number = interner_find(listed, mapped->recorded_path, strlen(mapped->recorded_path));
    if (number != SIZE_MAX)
        return number;
    /* The kernel is mapped as "[kernel.kallsyms]_text", and listed without the symbol. */
    const char *bracket = strchr(path, ']');
    if (mapped->module.kind == MODULE_KERNEL && bracket)
        return interner_find(listed, path, (size_t)(bracket + 1 - path));
    /* If the path of a deleted file was mapped as well, then the listed ID is that of its successor. */
    if (interner_find(&table->paths, path, strlen(path)) != SIZE_MAX)
        return SIZE_MAX;
    return interner_find(listed, path, strlen(path));
}

uint16_t machine_of_recording(const struct recording_info *info)
{
    const char *name = info->architecture ? info->architecture : "";
    if (strcmp(name, "x86_64") == 0 || (name[0] == 'i' && text_ends_with(name, "86")))
        return name[0] == 'i' ? EM_386 : EM_X86_64;
    return strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? EM_AARCH64 : EM_NONE;
}

struct path_use {
    uint64_t path, unused_key;
    struct inode inode; /* of the first file with a known one */
    bool is_shared;
};

struct known_generation {
    uint64_t path, number, generation;
};

static void find_shared_paths(struct module_table *table)
{
    MAP(struct path_use) uses = {0};
    MAP(struct known_generation) generations = {0};
    struct interner paths = {0};
    VECTOR_EACH(mapped, &table->modules) {
        const struct module *module = &(*mapped)->module;
        size_t path = interner_add(&paths, module->path, strlen(module->path));
        struct path_use *use = MAP_PUT(&uses, path, 0);
        if (module->inode.number && use->inode.number && !inode_matches(use->inode, module->inode))
            use->is_shared = true;
        else if (module->inode.number && !use->inode.generation)
            use->inode = module->inode;
        if (module->inode.generation)
            MAP_PUT(&generations, path, module->inode.number)->generation = module->inode.generation;
    }
    VECTOR_EACH(mapped, &table->modules) {
        struct module *module = &(*mapped)->module;
        size_t path = interner_add(&paths, module->path, strlen(module->path));
        module->shares_path = MAP_PUT(&uses, path, 0)->is_shared;
        /* What was read from /proc has no generation. */
        if (!module->inode.generation)
            module->inode.generation = MAP_PUT(&generations, path, module->inode.number)->generation;
    }
    interner_deinit(&paths);
    MAP_DEINIT(&generations);
    MAP_DEINIT(&uses);
}

void module_table_settle(struct module_table *table, const struct recording_info *info)
{
    find_shared_paths(table);
    struct interner listed = {0};
    VECTOR(struct build_id) ids = {0};
    VECTOR_EACH(entry, &info->build_ids) {
        struct build_id id = unless_zeros(&entry->build_id);
        if (id.size && interner_add(&listed, entry->path, strlen(entry->path)) == ids.count)
            VECTOR_PUSH(&ids, id);
    }
    VECTOR_EACH(mapped, &table->modules) {
        size_t number = (*mapped)->module.build_id.size ? SIZE_MAX : find_listed(table, &listed, *mapped);
        if (number < ids.count)
            (*mapped)->module.build_id = ids.items[number];
    }
    VECTOR_DEINIT(&ids);
    interner_deinit(&listed);
}

void module_table_deinit(struct module_table *table)
{
    VECTOR_DEINIT(&table->modules);
    interner_deinit(&table->keys);
    interner_deinit(&table->paths);
    arena_deinit(&table->arena);
}
