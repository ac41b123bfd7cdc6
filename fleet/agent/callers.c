#include "fleet/agent/callers.h"

#include "base/text.h"
#include "collect/live/processes.h"
#include "collect/user_state.h"

static struct map_key key_of(const struct build_id *id)
{
    struct map_key key = {0};
    memcpy(&key, id->bytes, MIN_OF(id->size, sizeof key));
    return key;
}

void callers_note_file(struct callers *callers, const struct mmap2_record *mapping, const char *path,
                       const struct build_id *id)
{
    if (!id->size)
        return;
    struct map_key key = key_of(id);
    struct caller_file *file = MAP_PUT(&callers->files, key.key, key.second_key);
    free(file->path);
    file->path = string_copy(path);
    file->mapping = *mapping;
    file->was_sought = file->finder;
    file->is_fresh = true;
}

static struct return_finder *finder_of(struct callers *callers, const struct module *module, int32_t pid)
{
    struct map_key key = key_of(&module->build_id);
    struct caller_file *file = module->build_id.size ? MAP_FIND(&callers->files, key.key, key.second_key) : NULL;
    if (!file)
        return NULL;
    file->is_fresh = true;
    if (file->was_sought)
        return file->finder;
    file->was_sought = true;
    /* The process that mapped it last may be gone, or the sampled one may have it under another name. */
    struct mmap2_record in_sampled = file->mapping;
    in_sampled.pid = (uint32_t)pid;
    int descriptor = process_open_mapped(&in_sampled, file->path);
    file->finder = return_finder_create(descriptor >= 0 ? descriptor : process_open_mapped(&file->mapping, file->path));
    return file->finder;
}

static const struct region *file_region_at(const struct view *view, uint64_t address)
{
    const struct region *region = address_space_find(view->user, address);
    return region && region->module->kind == MODULE_FILE ? region : NULL;
}

bool callers_find(struct callers *callers, const struct view *view, const struct sample *sample,
                  struct sampled_call *call)
{
    struct unwind_state state;
    if (!sample->user.stack || sample->user.is_late || !user_state_prepare(&sample->user, &state) ||
        state.registers[state.machine->program_counter] != sample->ip)
        return false;
    const struct region *callee = file_region_at(view, sample->ip);
    struct return_finder *finder = callee ? finder_of(callers, callee->module, sample->pid) : NULL;
    struct found_return found;
    if (!finder || !return_finder_find(finder, &state, sample->ip + callee->bias, &found))
        return false;
    *call = (struct sampled_call){.program = view_program(view, callee),
                                  .callee = {.module = callee->module, .place = found.function}};
    /* A word that points to no file's code could be data, so it is not kept. */
    const struct region *caller = file_region_at(view, found.address - 1);
    if (!caller)
        return true;
    /* Direct calls are most of all, and matter only as a sum. */
    finder = finder_of(callers, caller->module, sample->pid);
    if (finder && !return_finder_follows_direct_call(finder, found.address + caller->bias))
        call->caller = (struct stack_frame){.module = caller->module, .place = found.address + caller->bias};
    return true;
}

void callers_end_window(struct callers *callers, const struct module_table *mapped)
{
    AUTO_MAP key_set kept = {0};
    VECTOR_EACH(each, &mapped->modules) {
        struct map_key key = key_of(&(*each)->module.build_id);
        MAP_PUT(&kept, key.key, key.second_key);
    }
    for (size_t i = callers->files.count; i--;) {
        struct caller_file *file = &callers->files.items[i];
        bool is_gone = !file->is_fresh && !MAP_FIND(&kept, file->id, file->second_id);
        if (!file->is_fresh) {
            return_finder_destroy(file->finder);
            file->finder = NULL;
        }
        file->was_sought = file->finder;
        file->is_fresh = false;
        if (is_gone) {
            free(file->path);
            MAP_REMOVE(&callers->files, file->id, file->second_id);
        }
    }
}

void callers_deinit(struct callers *callers)
{
    VECTOR_EACH(file, &callers->files) {
        return_finder_destroy(file->finder);
        free(file->path);
    }
    MAP_DEINIT(&callers->files);
}
