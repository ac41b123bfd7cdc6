#include "collect/stacks/live_code.h"

#include "collect/live/processes.h"
#include "collect/space/processes.h"
#include "collect/stacks/code_study.h"

struct live_file {
    uint64_t module, unused_key;
    struct mmap2_record mapping; /* the latest, whose process is likeliest to be there still */
    bool was_sought;
    struct unwind_table *table;
};

struct live_code {
    struct processes processes;
    MAP(struct live_file) files;
    const struct address_space *seen; /* by the last space */
    struct code_study *study;
};

static bool find_jvm(void *context, struct jvm_library *library)
{
    struct live_code *code = context;
    VECTOR_EACH(region, &code->seen->regions) {
        const char *name = strrchr(region->module->path, '/');
        if (!name || strcmp(name, "/libjvm.so") != 0)
            continue;
        const struct mapped_module *mapped = mapped_module_of(region->module);
        const struct live_file *file = MAP_PUT(&code->files, (uintptr_t)mapped, 0);
        uint64_t middle = region->start + (region->end - region->start) / 2; /* the ends are padding */
        *library = (struct jvm_library){process_open_mapped(&file->mapping, mapped->recorded_path),
                                        middle + region->bias, middle};
        return true;
    }
    return false;
}

struct live_code *live_code_create(void)
{
    struct live_code *code = NEW(struct live_code);
    code->study = code_study_create(find_jvm, code);
    return code;
}

void live_code_apply(struct live_code *code, const struct perf_event_header *raw, const struct record *record)
{
    processes_apply(&code->processes, record);
    if (record->kind == RECORD_EXEC ||
        ((record->kind == RECORD_FORK || record->kind == RECORD_EXIT) && record->task.pid == record->task.tid))
        code_study_forget(code->study, record->task.pid);
    if (raw->type != PERF_RECORD_MMAP2 || !record->mapping.executable)
        return;
    const struct mapped_module *mapped = module_table_put(&code->processes.modules, &record->mapping, false);
    struct live_file *file = MAP_PUT(&code->files, (uintptr_t)mapped, 0);
    file->mapping = *(const struct mmap2_record *)raw;
    file->was_sought = file->table;
}

static struct unwind_table *table_of(struct live_code *code, const struct mapped_module *mapped)
{
    struct live_file *file = MAP_PUT(&code->files, (uintptr_t)mapped, 0);
    if (file->was_sought)
        return file->table;
    file->was_sought = true;
    if (strcmp(mapped->recorded_path, "[vdso]") == 0)
        file->table = unwind_table_create_vdso();
    else if (mapped->module.kind == MODULE_FILE)
        file->table = unwind_table_create(process_open_mapped(&file->mapping, mapped->recorded_path));
    return file->table;
}

static struct unwind_place find_place(void *context, uint64_t address)
{
    struct live_code *code = context;
    const struct region *region = address_space_find(code->seen, address);
    if (!region)
        return (struct unwind_place){0};
    return (struct unwind_place){true, table_of(code, mapped_module_of(region->module)), address + region->bias};
}

struct unwind_space live_code_space(struct live_code *code, const struct sample *sample, uint64_t time)
{
    code->seen = processes_view(&code->processes, sample).user;
    return (struct unwind_space){find_place, code, code_study_begin(code->study, sample, time)};
}

void live_code_destroy(struct live_code *code)
{
    VECTOR_EACH(file, &code->files)
        unwind_table_destroy(file->table);
    MAP_DEINIT(&code->files);
    processes_deinit(&code->processes);
    code_study_destroy(code->study);
    free(code);
}
