#include "collect/live/usage/usage_proc.h"

#include "collect/live/processes.h"

#include <unistd.h>

static bool read_process(uint64_t pid, struct process_usage *process)
{
    uint64_t fields[STAT_FIELDS] = {0};
    bool lives = process_read_stat((pid_t)pid, 0, fields);
    *process = (struct process_usage){.pid = pid,
                                      .parent = fields[STAT_PARENT],
                                      .birth = fields[STAT_BIRTH],
                                      .resident_pages = fields[STAT_RESIDENT]};
    for (size_t i = 0; i < 4; i++) {
        process->faults += fields[STAT_FIRST_FAULTS + i];
        process->ticks += fields[STAT_FIRST_TICKS + i];
    }
    return lives;
}

static bool still_lives(const struct process_usage *known)
{
    struct process_usage now;
    return read_process(known->pid, &now) && now.birth == known->birth;
}

/* Where the kernel lists children, this spares a look at every process of the machine, every second. */
static void add_descendants(const struct usage_proc *proc, u64_vector *pids)
{
    if (access("/proc/thread-self/children", R_OK) != 0) {
        process_add_descendants(pids);
        return;
    }
    for (size_t i = 0; i < pids->count; i++) {
        CLEANUP(u64_vector_deinit) u64_vector tids = {0}, children = {0};
        process_list_threads((pid_t)pids->items[i], &tids);
        VECTOR_EACH(tid, &tids)
            process_list_children((pid_t)pids->items[i], (pid_t)*tid, &children);
        VECTOR_EACH(child, &children)
            if (*child != (uint64_t)getpid() && !MAP_FIND(&proc->processes, *child, 0))
                VECTOR_PUSH(pids, *child);
    }
    u64_vector_sort_unique(pids);
}

/* A child stays in the target when its parent ends. */
static void list_processes(struct usage_proc *proc, u64_vector *pids)
{
    enum target_kind kind = proc->target->kind;
    if (!proc->processes.count || kind == TARGET_CPUS || kind == TARGET_CGROUP) {
        target_list_processes(proc->target, pids);
        if (kind == TARGET_COMMAND && proc->command)
            VECTOR_PUSH(pids, (uint64_t)proc->command);
        proc->command = 0;
        return;
    }
    VECTOR_EACH(known, &proc->processes)
        if (still_lives(known))
            VECTOR_PUSH(pids, known->pid);
    if (pids->count)
        add_descendants(proc, pids);
}

static void count_switches(struct usage_proc *proc, pid_t pid, switch_counts *threads)
{
    CLEANUP(u64_vector_deinit) u64_vector tids = {0};
    process_list_threads(pid, &tids);
    VECTOR_EACH(tid, &tids) {
        CLEANUP(buffer_deinit) struct buffer status = {0};
        if (!process_read_thread(pid, (pid_t)*tid, "status", &status))
            continue;
        uint64_t count = status_number(buffer_as_string(&status), "\nvoluntary_ctxt_switches:") +
                         status_number(buffer_as_string(&status), "\nnonvoluntary_ctxt_switches:");
        const struct thread_switches *before = MAP_FIND(&proc->threads, *tid, 0);
        proc->switches += count - (before && before->count <= count ? before->count : 0);
        MAP_PUT(threads, *tid, 0)->count = count;
    }
}

static void keep_departed(struct usage_proc *proc, const process_usages *living)
{
    VECTOR_EACH(known, &proc->processes) {
        const struct process_usage *now = MAP_FIND(living, known->pid, 0);
        if ((now && now->birth == known->birth) || MAP_FIND(&proc->processes, known->parent, 0))
            continue;
        proc->departed_ticks += known->ticks;
        proc->departed_faults += known->faults;
    }
}

static struct usage sum_up(const struct usage_proc *proc)
{
    uint64_t ticks = proc->departed_ticks, faults = proc->departed_faults, pages = 0;
    VECTOR_EACH(process, &proc->processes) {
        ticks += process->ticks;
        faults += process->faults;
        pages += process->resident_pages;
    }
    return (struct usage){.measured = 1u << USAGE_CPU_TIME | 1u << USAGE_PAGE_FAULTS | 1u << USAGE_RESIDENT_BYTES |
                                      (proc->counts_switches ? 1u << USAGE_CONTEXT_SWITCHES : 0),
                          .values = {
                              [USAGE_CPU_TIME] = ticks * (uint64_t)(1000000000 / sysconf(_SC_CLK_TCK)),
                              [USAGE_CONTEXT_SWITCHES] = proc->switches,
                              [USAGE_PAGE_FAULTS] = faults,
                              [USAGE_RESIDENT_BYTES] = pages * (uint64_t)sysconf(_SC_PAGESIZE),
                          }};
}

struct usage usage_proc_read(struct usage_proc *proc)
{
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    list_processes(proc, &pids);
    process_usages living = {0};
    switch_counts threads = {0};
    VECTOR_EACH(pid, &pids) {
        struct process_usage process;
        if (!read_process(*pid, &process))
            continue;
        *MAP_PUT(&living, *pid, 0) = process;
        if (proc->counts_switches)
            count_switches(proc, (pid_t)*pid, &threads);
    }
    keep_departed(proc, &living);
    usage_proc_deinit(proc);
    proc->processes = living;
    proc->threads = threads;
    return sum_up(proc);
}

void usage_proc_deinit(struct usage_proc *proc)
{
    MAP_DEINIT(&proc->processes);
    MAP_DEINIT(&proc->threads);
}
