/* Follows mappings, forks, execs and exits, so that each sample meets the address space of its moment. */
#pragma once

#include "base/map.h"
#include "collect/space/address_space.h"
#include "collect/space/modules.h"

enum {
    /* A process is still sampled for a moment after its exit record, so the latest dead ones are kept. */
    PROCESSES_KEPT_DEAD = 256
};

struct process {
    struct address_space space;
    const struct module *program;
    const struct mapped_module *last_mapped; /* by this process itself, since its fork or exec */
    bool saw_exec, leader_exited;
    key_set threads; /* all but the leader */
    uint64_t generation;
    uint64_t death; /* its number among all deaths, or 0 */
};

struct process_by_pid {
    uint64_t pid, unused_key;
    struct process *process;
};

/* All zeros is empty. */
struct processes {
    struct module_table modules;
    MAP(struct process_by_pid) by_pid;
    struct process kernel;
    struct process nobody;   /* for a PID that no record has named */
    struct process everyone; /* for PID_UNKNOWN; kept up only from the first such sample */
    bool has_everyone;
    size_t everyone_limit; /* the number of regions at which `everyone` is rid of the dead */
    uint64_t clock, deaths;
    int32_t dead[PROCESSES_KEPT_DEAD];
};

/* What a sample sees. Valid until the next change. */
struct view {
    const struct address_space *user, *kernel;
    const struct module *program;
    uint64_t generation; /* views of one generation are equal */
};

/* Takes any record; samples change nothing. */
void processes_apply(struct processes *processes, const struct record *record);
struct view processes_view(struct processes *processes, const struct sample *sample);
/* Forgets the processes that are gone, and then all modules that none maps. Every pointer to a module ends here. */
void processes_forget(struct processes *processes, bool (*is_gone)(void *context, int32_t pid), void *context);
void processes_deinit(struct processes *processes);

/* The region, or NULL. */
static inline const struct region *view_find(const struct view *view, uint64_t address)
{
    const struct region *region = address_space_find(view->user, address);
    return region ? region : address_space_find(view->kernel, address);
}

/* A view without a program, as that of PID_UNKNOWN, goes by the process that made the mapping. */
static inline const struct module *view_program(const struct view *view, const struct region *region)
{
    return view->program ? view->program : region->program;
}
