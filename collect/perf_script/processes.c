#include "collect/perf_script/processes.h"

#include <string.h>

enum {
    LOWEST_LIBRARY_BASE = 1 << 28, /* no library is loaded below this, and few are as large */
};

static void note_thread(struct script_processes *processes, int32_t pid, int32_t tid)
{
    if (pid < 0)
        return;
    MAP_PUT(&processes->threads, (uint32_t)pid, 0)->pid = pid;
    MAP_PUT(&processes->threads, (uint32_t)tid, 0)->pid = pid;
}

void script_processes_note(struct script_processes *processes, const struct record *record)
{
    if (record->kind == RECORD_MAPPING)
        note_thread(processes, record->mapping.pid, record->mapping.tid);
    else
        note_thread(processes, record->task.pid, record->task.tid);
    processes_apply(&processes->tracked, record);
}

int32_t script_processes_pid_of(const struct script_processes *processes, int32_t tid)
{
    const struct script_thread *thread = MAP_FIND(&processes->threads, (uint32_t)tid, 0);
    return thread ? thread->pid : PID_UNKNOWN;
}

static bool is_offset_in_library(const char *path, uint64_t address)
{
    return path && address < LOWEST_LIBRARY_BASE && strstr(path, ".so");
}

/* Anonymous memory has no offsets. */
static bool may_hold(const struct region *region, const char *path)
{
    const char *recorded = mapped_module_of(region->module)->recorded_path;
    return path ? strcmp(path, recorded) == 0 : region->module->kind == MODULE_FILE || strcmp(recorded, "[vdso]") == 0;
}

bool script_processes_locate(struct script_processes *processes, int32_t pid, const char *path, uint64_t near,
                             uint64_t *address)
{
    const struct address_space *space = processes_view(&processes->tracked, &(struct sample){.pid = pid}).user;
    if (!space->regions.count)
        space = processes_view(&processes->tracked, &(struct sample){.pid = PID_UNKNOWN}).user;
    if (!space->regions.count)
        return !is_offset_in_library(path, *address);
    const struct region *around = address_space_find(space, *address), *newest = NULL, *nearby = NULL;
    if (around && (!path || around->module->kind == MODULE_OTHER || may_hold(around, path)))
        return true;
    bool ambiguous = false;
    VECTOR_EACH(region, &space->regions) {
        uint64_t length = region->end - region->start;
        if (*address - region->bias - region->start >= length || !may_hold(region, path))
            continue;
        ambiguous |= newest && strcmp(newest->module->path, region->module->path) != 0;
        newest = newest && newest->serial > region->serial ? newest : region;
        nearby = near - region->start < length ? region : nearby;
    }
    if (ambiguous && !nearby)
        return false;
    if (newest)
        *address -= (nearby ? nearby : newest)->bias;
    return true;
}

void script_processes_deinit(struct script_processes *processes)
{
    processes_deinit(&processes->tracked);
    MAP_DEINIT(&processes->threads);
}
