/* What to record: a launched command, running processes, whole CPUs or a cgroup. */
#pragma once

#include "base/error.h"

#include <sched.h>

/* As the user gave it. All zeros stands for the launched command. */
struct target_request {
    string_list pids;   /* -p, each perhaps a comma-separated list */
    bool all_cpus;      /* -a */
    const char *cpus;   /* -C */
    const char *cgroup; /* --cgroup */
};

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_CPUS,
    TARGET_CGROUP,
};

struct target {
    enum target_kind kind;
    u64_vector pids;   /* those named, sorted */
    cpu_set_t online;  /* mappings are followed on all of these */
    cpu_set_t sampled; /* samples are taken on these */
    char *cgroup;      /* its directory */
};

enum target_kind target_request_kind(const struct target_request *request);
/* Finds wrong usage without looking at the machine. */
MUST_USE struct error *target_request_check(const struct target_request *request);
/* Sets `online` and `sampled` from lists such as "0-3,8". `wanted` may be NULL for all. */
MUST_USE struct error *target_choose_cpus(struct target *target, const char *online, const char *wanted);
/* Call target_deinit() after a failure too. */
MUST_USE struct error *target_init(struct target *target, const struct target_request *request);
/* Appends the processes that belong to the target now. A launched command has none before it starts. */
void target_list_processes(const struct target *target, u64_vector *pids);
void target_deinit(struct target *target);
