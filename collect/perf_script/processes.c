#include "collect/perf_script/processes.h"

#include <string.h>

enum {
    MOST_MAPPINGS = 4096,          /* of a process; bounds the search for each frame */
    LOWEST_LIBRARY_BASE = 1 << 28, /* no library is loaded below this, and few are as large */
};

static void add_code(struct script_processes *processes, int32_t pid, struct script_code code)
{
    struct script_process *process = MAP_PUT(&processes->processes, (uint32_t)pid, 0);
    if (process->code.count == MOST_MAPPINGS) {
        /* The first mappings are the program and its libraries, so the middle goes. */
        size_t quarter = MOST_MAPPINGS / 4;
        memcpy(process->code.items + 2 * quarter, process->code.items + 3 * quarter, quarter * sizeof code);
        process->code.count -= quarter;
    }
    VECTOR_PUSH(&process->code, code);
}

static void inherit_code(struct script_processes *processes, int32_t pid, int32_t parent_pid)
{
    struct script_process *child = MAP_PUT(&processes->processes, (uint32_t)pid, 0);
    const struct script_process *parent = MAP_FIND(&processes->processes, (uint32_t)parent_pid, 0);
    child->code.count = 0;
    for (size_t i = 0; parent && i < parent->code.count; i++)
        VECTOR_PUSH(&child->code, parent->code.items[i]);
}

static void note_thread(struct script_processes *processes, int32_t pid, int32_t tid)
{
    if (pid < 0)
        return;
    MAP_PUT(&processes->threads, (uint32_t)pid, 0)->pid = pid;
    MAP_PUT(&processes->threads, (uint32_t)tid, 0)->pid = pid;
}

void script_processes_note(struct script_processes *processes, const struct record *record)
{
    if (record->kind == RECORD_MAPPING) {
        const struct mapping *mapping = &record->mapping;
        note_thread(processes, mapping->pid, mapping->tid);
        struct script_code code = {mapping->start, mapping->length, mapping->offset, mapping->path};
        if (mapping->executable && mapping->pid >= 0) {
            add_code(processes, mapping->pid, code);
            add_code(processes, PID_UNKNOWN, code);
        }
        return;
    }
    const struct task_change *task = &record->task;
    note_thread(processes, task->pid, task->tid);
    if (record->kind == RECORD_FORK && task->pid != task->parent_pid)
        inherit_code(processes, task->pid, task->parent_pid);
    if (record->kind == RECORD_EXEC)
        MAP_PUT(&processes->processes, (uint32_t)task->pid, 0)->code.count = 0;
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

bool script_processes_locate(const struct script_processes *processes, int32_t pid, const char *path, uint64_t near,
                             uint64_t *address)
{
    const struct script_process *process = MAP_FIND(&processes->processes, (uint32_t)pid, 0);
    if (!process || process->code.count == 0)
        process = MAP_FIND(&processes->processes, (uint32_t)PID_UNKNOWN, 0);
    if (!process)
        return !is_offset_in_library(path, *address);
    const struct script_code *newest = NULL, *nearby = NULL;
    bool ambiguous = false;
    for (size_t i = process->code.count; i-- > 0;) {
        const struct script_code *code = &process->code.items[i];
        if (path && code->path != path)
            continue;
        if (*address - code->start < code->length)
            return true;
        if (*address - code->offset >= code->length)
            continue;
        ambiguous |= newest && newest->path != code->path;
        newest = newest ? newest : code;
        nearby = !nearby && near - code->start < code->length ? code : nearby;
    }
    if (ambiguous && !nearby)
        return false;
    const struct script_code *code = nearby ? nearby : newest;
    if (code)
        *address += code->start - code->offset;
    return true;
}

void script_processes_deinit(struct script_processes *processes)
{
    VECTOR_EACH(process, &processes->processes)
        VECTOR_DEINIT(&process->code);
    MAP_DEINIT(&processes->processes);
    MAP_DEINIT(&processes->threads);
}
