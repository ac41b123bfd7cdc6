/* The cgroups that perf events can follow: version 1's perf_event hierarchy where it is mounted, else version 2. */
#pragma once

#include "base/error.h"

/* `name` is a cgroup's directory, or its path within the hierarchy. `mounts` is a file like /proc/self/mounts. */
MUST_USE struct error *cgroup_find(const char *mounts, const char *name, char **directory);
/* Appends the processes in a cgroup and in those below it. */
void cgroup_list_processes(const char *directory, u64_vector *pids);
