#include "collect/stacks/live_code.h"

#include "collect/live/processes.h"

#include <unistd.h>

static const uint64_t afterlife = 2000000000;

static size_t note_file(struct live_code *code, const struct mmap2_record *mapping, const char *path)
{
    CLEANUP(buffer_deinit) struct buffer identity = {0};
    size_t first = offsetof(struct mmap2_record, major);
    buffer_append(&identity, (const uint8_t *)mapping + first, offsetof(struct mmap2_record, protection) - first);
    buffer_text(&identity, path);
    size_t number = interner_add(&code->identities, identity.items, identity.count);
    if (number == code->files.count)
        VECTOR_PUSH(&code->files, (struct live_file){.path = string_copy(path)});
    struct live_file *file = &code->files.items[number];
    file->mapping = *mapping;
    file->was_sought = file->table;
    return number;
}

/* Cuts back the regions that the new one overlaps. */
static void add_region(struct live_process *process, struct live_region added)
{
    __typeof__(process->regions) regions = {0};
    VECTOR_EACH(old, &process->regions)
        if (old->start < added.start)
            VECTOR_PUSH(&regions,
                        (struct live_region){old->start, MIN_OF(old->end, added.start), old->bias, old->file});
    VECTOR_PUSH(&regions, added);
    VECTOR_EACH(old, &process->regions)
        if (old->end > added.end)
            VECTOR_PUSH(&regions, (struct live_region){MAX_OF(old->start, added.end), old->end, old->bias, old->file});
    VECTOR_DEINIT(&process->regions);
    process->regions = regions;
}

static void add_mapping(struct live_code *code, const struct mmap2_record *raw, const struct mapping *mapping)
{
    struct live_region region = {mapping->start, add_saturating(mapping->start, mapping->length),
                                 mapping->offset - mapping->start, note_file(code, raw, mapping->path)};
    if (!mapping_path_is_file(mapping->path))
        region.bias = -mapping->start;
    add_region(MAP_PUT(&code->processes, (uint32_t)mapping->pid, 0), region);
}

static struct live_process *start_process(struct live_code *code, int32_t pid)
{
    struct live_process *process = MAP_PUT(&code->processes, (uint32_t)pid, 0);
    process->regions.count = 0;
    process->exit_time = 0;
    return process;
}

static void fork_process(struct live_code *code, const struct task_change *task)
{
    struct live_process *child = start_process(code, task->pid);
    const struct live_process *parent = MAP_FIND(&code->processes, (uint32_t)task->parent_pid, 0);
    for (size_t i = 0; parent && i < parent->regions.count; i++)
        VECTOR_PUSH(&child->regions, parent->regions.items[i]);
}

void live_code_apply(struct live_code *code, const struct perf_event_header *raw, const struct record *record)
{
    if (raw->type == PERF_RECORD_MMAP2 && record->mapping.executable && record->mapping.pid != PID_KERNEL)
        add_mapping(code, (const void *)raw, &record->mapping);
    else if (record->kind == RECORD_EXEC)
        start_process(code, record->task.pid);
    else if (record->kind == RECORD_FORK && record->task.pid != record->task.parent_pid)
        fork_process(code, &record->task);
    else if (record->kind == RECORD_EXIT && record->task.pid == record->task.tid)
        MAP_PUT(&code->processes, (uint32_t)record->task.pid, 0)->exit_time = record->time;
}

static struct unwind_table *table_of(struct live_file *file)
{
    if (file->was_sought)
        return file->table;
    file->was_sought = true;
    if (strcmp(file->path, "[vdso]") == 0)
        file->table = unwind_table_create_vdso();
    else if (mapping_path_is_file(file->path))
        file->table = unwind_table_create(process_open_mapped(&file->mapping, file->path));
    return file->table;
}

static struct unwind_place find_place(void *context, uint64_t address)
{
    struct live_code *code = context;
    size_t before = code->seen ? VECTOR_COUNT_UP_TO(&code->seen->regions, address) : 0;
    const struct live_region *region = before ? &code->seen->regions.items[before - 1] : NULL;
    if (!region || address >= region->end)
        return (struct unwind_place){0};
    return (struct unwind_place){true, table_of(&code->files.items[region->file]), address + region->bias};
}

struct unwind_space live_code_space(struct live_code *code, int32_t pid)
{
    code->seen = MAP_FIND(&code->processes, (uint32_t)pid, 0);
    return (struct unwind_space){find_place, code};
}

void live_code_sweep(struct live_code *code, uint64_t time)
{
    for (size_t i = code->processes.count; i-- > 0;) {
        struct live_process *process = &code->processes.items[i];
        if (!process->exit_time || process->exit_time + afterlife > time)
            continue;
        /* Its other threads may run on. */
        AUTO_FREE char *directory = string_format("/proc/%u", (unsigned)process->pid);
        process->exit_time = time;
        if (access(directory, F_OK) == 0)
            continue;
        VECTOR_DEINIT(&process->regions);
        MAP_REMOVE(&code->processes, process->pid, 0);
    }
}

void live_code_deinit(struct live_code *code)
{
    VECTOR_EACH(process, &code->processes)
        VECTOR_DEINIT(&process->regions);
    VECTOR_EACH(file, &code->files) {
        free(file->path);
        unwind_table_destroy(file->table);
    }
    MAP_DEINIT(&code->processes);
    VECTOR_DEINIT(&code->files);
    interner_deinit(&code->identities);
}
