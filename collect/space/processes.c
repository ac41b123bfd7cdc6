#include "collect/space/processes.h"

#include "base/text.h"
#include "collect/space/moved_text.h"

static struct process *find_process(const struct processes *processes, int32_t pid)
{
    const struct process_by_pid *entry = MAP_FIND(&processes->by_pid, (uint32_t)pid, 0);
    return entry ? entry->process : NULL;
}

static void process_deinit(struct process *process)
{
    VECTOR_DEINIT(&process->space.regions);
    MAP_DEINIT(&process->threads);
    *process = (struct process){0};
}

/* An empty process, in place of any that had this PID. */
static struct process *start_process(struct processes *processes, int32_t pid)
{
    struct process_by_pid *entry = MAP_PUT(&processes->by_pid, (uint32_t)pid, 0);
    if (entry->process)
        process_deinit(entry->process);
    else
        entry->process = NEW(struct process);
    entry->process->generation = ++processes->clock;
    return entry->process;
}

/* The process of a thread that is known to run. A dead leader cannot, so then its PID has been reused. */
static struct process *running_process(struct processes *processes, int32_t pid, int32_t tid)
{
    struct process *process = find_process(processes, pid);
    if (!process || (process->death && tid == pid))
        return start_process(processes, pid);
    return process;
}

static void add_thread(struct processes *processes, const struct task_change *task)
{
    if (task->tid == task->pid)
        return;
    struct process *process = running_process(processes, task->pid, task->tid);
    (void)MAP_PUT(&process->threads, (uint32_t)task->tid, 0);
    process->death = 0;
}

static void apply_fork(struct processes *processes, const struct task_change *task)
{
    if (task->pid == task->parent_pid || task->tid != task->pid) {
        add_thread(processes, task);
        return;
    }
    struct process *child = start_process(processes, task->pid);
    const struct process *parent = find_process(processes, task->parent_pid);
    if (parent) {
        VECTOR_EACH(region, &parent->space.regions)
            VECTOR_PUSH(&child->space.regions, *region);
        child->program = parent->program;
    }
}

/* Notes a death, and forgets the process that died PROCESSES_KEPT_DEAD deaths ago. */
static void bury(struct processes *processes, struct process *process, int32_t pid)
{
    process->death = ++processes->deaths;
    int32_t *grave = &processes->dead[processes->deaths % PROCESSES_KEPT_DEAD];
    struct process *oldest = find_process(processes, *grave);
    if (oldest && oldest->death && oldest->death + PROCESSES_KEPT_DEAD == processes->deaths) {
        MAP_REMOVE(&processes->by_pid, (uint32_t)*grave, 0);
        process_deinit(oldest);
        free(oldest);
    }
    *grave = pid;
}

static void apply_exit(struct processes *processes, const struct task_change *task)
{
    struct process *process = find_process(processes, task->pid);
    if (!process)
        return;
    if (task->tid == task->pid)
        process->leader_exited = true;
    else
        MAP_REMOVE(&process->threads, (uint32_t)task->tid, 0);
    if (process->leader_exited && !process->threads.count && !process->death)
        bury(processes, process, task->pid);
}

static struct region region_of(struct processes *processes, const struct mapping *mapping, const struct module *module)
{
    /* The offsets of anonymous memory are addresses, which differ from run to run. */
    uint64_t offset = module && module->kind == MODULE_FILE ? mapping->offset : 0;
    return (struct region){
        .start = mapping->start,
        .end = add_saturating(mapping->start, mapping->length),
        .bias = offset - mapping->start,
        .module = module,
        .is_writable = mapping->writable,
        .serial = ++processes->clock,
    };
}

/* For what all processes share. */
static void map_kernel(struct processes *processes, const struct mapping *mapping)
{
    const struct module *module = &module_table_put(&processes->modules, mapping, false)->module;
    struct region region = region_of(processes, mapping, module);
    if (text_starts_with(module->path, "[kernel.kallsyms]")) {
        if (!mapping->length)
            region.end = UINT64_MAX;
        /* Old perf starts the kernel at 0 and gives its address as the offset. Where that is hidden, both are 0. */
        if (!region.start)
            region.start = mapping->offset ? mapping->offset : UINT64_C(1) << 63;
        /* The offset is the address of the symbol that the path names, which need not be the mapping's first. */
        region.bias = 0 - (mapping->offset >= region.start / 2 ? mapping->offset : region.start);
    }
    if (address_space_map(&processes->kernel.space, &region))
        processes->kernel.generation = region.serial;
}

/*
 * The kernel maps a program first, and then its loader. That order also reveals an exec which the recording does not
 * show, as in text without task events. Such text also passes off processes that were already running as forks.
 */
static void infer_program(struct process *process, const struct mapped_module *mapped)
{
    const struct mapped_module *previous = process->last_mapped;
    if (mapped->role == ROLE_NONE)
        return;
    process->last_mapped = mapped;
    bool is_first_program = mapped->role == ROLE_PROGRAM && (!process->program || !previous);
    bool was_executed = mapped->role != ROLE_LOADER && process->saw_exec && !previous;
    if (is_first_program || was_executed)
        process->program = &mapped->module;
    else if (mapped->role == ROLE_LOADER && !process->saw_exec && previous && previous->role == ROLE_PROGRAM)
        process->program = &previous->module;
}

static void map_user(struct processes *processes, const struct mapping *mapping)
{
    struct process *process = running_process(processes, mapping->pid, mapping->tid);
    /* The program's code is the first to be mapped and, having the lowest address, to be listed. */
    bool is_executed = !process->space.regions.count;
    const struct mapped_module *mapped =
        mapping->executable ? module_table_put(&processes->modules, mapping, is_executed) : NULL;
    struct region region = region_of(processes, mapping, mapped ? &mapped->module : NULL);
    if (mapped) {
        infer_program(process, mapped);
        /* In case this is an exec that only the next mapping will reveal. */
        region.program = mapped->role == ROLE_PROGRAM ? &mapped->module : process->program;
    }
    /* Memory for moved text is often writable data at first. */
    bool is_file_data = !mapped && mapping->path && *mapping->path && mapping_path_is_file(mapping->path);
    bool changed = is_file_data ? address_space_map(&process->space, &region)
                                : moved_text_map(&process->space, &region, process->program, !process->saw_exec);
    if (changed || mapped)
        process->generation = region.serial;
    if (mapped && processes->has_everyone) {
        moved_text_map(&processes->everyone.space, &region, process->program, !process->saw_exec);
        processes->everyone.generation = ++processes->clock;
        processes->has_everyone = processes->everyone.space.regions.count < processes->everyone_limit;
    }
}

void processes_apply(struct processes *processes, const struct record *record)
{
    switch (record->kind) {
    case RECORD_MAPPING:
        if (record->mapping.pid == PID_KERNEL || record->mapping.is_link_time)
            map_kernel(processes, &record->mapping);
        else
            map_user(processes, &record->mapping);
        break;
    case RECORD_FORK:
        apply_fork(processes, &record->task);
        break;
    case RECORD_EXEC:
        start_process(processes, record->task.pid)->saw_exec = true;
        break;
    case RECORD_RENAME:
        add_thread(processes, &record->task);
        break;
    case RECORD_EXIT:
        apply_exit(processes, &record->task);
        break;
    case RECORD_SAMPLE:
    case RECORD_END:
        break;
    }
}

static int compare_serials(const void *a, const void *b)
{
    return compare_u64(((const struct region *)a)->serial, ((const struct region *)b)->serial);
}

/* Lays the mappings of all processes over each other, the latest on top. */
static void gather_everyone(struct processes *processes)
{
    VECTOR(struct region) all = {0};
    VECTOR_EACH(entry, &processes->by_pid)
        VECTOR_EACH(region, &entry->process->space.regions)
            VECTOR_PUSH(&all, *region);
    VECTOR_SORT(&all, compare_serials);
    process_deinit(&processes->everyone);
    VECTOR_EACH(region, &all)
        address_space_map(&processes->everyone.space, region);
    processes->everyone.generation = ++processes->clock;
    processes->everyone_limit = 2 * all.count + 4096;
    processes->has_everyone = true;
    VECTOR_DEINIT(&all);
}

struct view processes_view(struct processes *processes, const struct sample *sample)
{
    if (sample->pid == PID_UNKNOWN && !processes->has_everyone)
        gather_everyone(processes);
    struct process *process = sample->pid == PID_UNKNOWN ? &processes->everyone : find_process(processes, sample->pid);
    if (!process)
        process = &processes->nobody;
    /* A process that is sampled long after its death has threads that no record named. */
    if (process->death && processes->deaths - process->death > PROCESSES_KEPT_DEAD / 2)
        bury(processes, process, sample->pid);
    if (process->generation <= processes->kernel.generation)
        process->generation = ++processes->clock;
    return (struct view){
        .user = &process->space,
        .kernel = &processes->kernel.space,
        .program = process->program,
        .generation = process->generation,
    };
}

static const struct mapped_module *carry_over(struct module_table *table, const struct module *module)
{
    if (!module)
        return NULL;
    return module_table_put(table,
                            &(struct mapping){.pid = module->kind == MODULE_KERNEL ? PID_KERNEL : 0,
                                              .path = mapped_module_of(module)->recorded_path,
                                              .build_id = module->build_id,
                                              .inode = module->inode.number,
                                              .generation = module->inode.generation},
                            module->kind == MODULE_FILE);
}

/* A mapped module begins with its module. */
static void move_process(struct module_table *table, struct process *process)
{
    process->program = (const struct module *)carry_over(table, process->program);
    process->last_mapped = carry_over(table, (const struct module *)process->last_mapped);
    VECTOR_EACH(region, &process->space.regions) {
        region->module = (const struct module *)carry_over(table, region->module);
        region->program = (const struct module *)carry_over(table, region->program);
    }
}

void processes_forget(struct processes *processes, bool (*is_gone)(void *context, int32_t pid), void *context)
{
    struct module_table kept = {0};
    for (size_t i = processes->by_pid.count; i--;) {
        struct process_by_pid entry = processes->by_pid.items[i];
        if (!is_gone(context, (int32_t)entry.pid)) {
            move_process(&kept, entry.process);
            continue;
        }
        MAP_REMOVE(&processes->by_pid, entry.pid, 0);
        process_deinit(entry.process);
        free(entry.process);
    }
    move_process(&kept, &processes->kernel);
    process_deinit(&processes->everyone);
    processes->has_everyone = false;
    module_table_deinit(&processes->modules);
    processes->modules = kept;
}

void processes_deinit(struct processes *processes)
{
    VECTOR_EACH(entry, &processes->by_pid) {
        process_deinit(entry->process);
        free(entry->process);
    }
    MAP_DEINIT(&processes->by_pid);
    process_deinit(&processes->kernel);
    process_deinit(&processes->everyone);
    module_table_deinit(&processes->modules);
}
