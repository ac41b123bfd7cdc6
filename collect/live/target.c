#include "collect/live/target.h"

#include "base/file.h"
#include "base/number_list.h"
#include "collect/live/cgroup.h"
#include "collect/live/processes.h"

#include <string.h>
#include <unistd.h>

enum target_kind target_request_kind(const struct target_request *request)
{
    if (request->pids.count)
        return TARGET_PROCESSES;
    if (request->cgroup)
        return TARGET_CGROUP;
    return request->all_cpus || request->cpus ? TARGET_CPUS : TARGET_COMMAND;
}

struct error *target_request_check(const struct target_request *request)
{
    if (request->pids.count && (request->all_cpus || request->cgroup))
        return error_new("-p and %s exclude each other", request->all_cpus ? "-a" : "--cgroup");
    if (request->cgroup && !*request->cgroup)
        return error_new("--cgroup needs a path");
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    VECTOR_EACH(list, &request->pids)
        TRY(pid_list_parse(*list, &pids));
    cpu_set_t cpus;
    return request->cpus ? cpu_list_parse(request->cpus, &cpus) : NULL;
}

struct error *target_choose_cpus(struct target *target, const char *online, const char *wanted)
{
    TRY(cpu_list_parse(online, &target->online));
    TRY(cpu_list_parse(wanted ? wanted : online, &target->sampled));
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &target->sampled) && !CPU_ISSET(cpu, &target->online))
            return error_detail(error_new("CPU %zu is not online", cpu), "Choose from %.*s.",
                                (int)strcspn(online, "\n"), online);
    return NULL;
}

static void read_online_cpus(struct buffer *list)
{
    file_try_read("/sys/devices/system/cpu/online", list);
    if (!list->count) /* some containers have no /sys */
        buffer_format(list, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
}

struct error *target_init(struct target *target, const struct target_request *request)
{
    *target = (struct target){.kind = target_request_kind(request)};
    CLEANUP(buffer_deinit) struct buffer online = {0};
    read_online_cpus(&online);
    TRY(target_choose_cpus(target, buffer_as_string(&online), request->cpus));
    VECTOR_EACH(list, &request->pids)
        TRY(pid_list_parse(*list, &target->pids));
    VECTOR_EACH(pid, &target->pids) {
        pid_t process = process_status_id((pid_t)*pid, "\nTgid:");
        if (!process)
            return error_detail(error_new("there is no process %d", (pid_t)*pid),
                                "It may have ended, or be in another PID namespace. Check the ID with ps.");
        *pid = (uint64_t)process;
    }
    u64_vector_sort_unique(&target->pids);
    return request->cgroup ? cgroup_find("/proc/self/mounts", request->cgroup, &target->cgroup) : NULL;
}

void target_list_processes(const struct target *target, u64_vector *pids)
{
    switch (target->kind) {
    case TARGET_COMMAND:
        break;
    case TARGET_PROCESSES:
        VECTOR_EACH(pid, &target->pids)
            VECTOR_PUSH(pids, *pid);
        process_add_descendants(pids);
        break;
    case TARGET_CPUS:
        process_list_all(pids);
        break;
    case TARGET_CGROUP:
        cgroup_list_processes(target->cgroup, pids);
        break;
    }
}

void target_deinit(struct target *target)
{
    u64_vector_deinit(&target->pids);
    free(target->cgroup);
    target->cgroup = NULL;
}
