#include "collect/live/target.h"

#include "base/file.h"
#include "collect/live/cgroup.h"
#include "collect/live/processes.h"

#include <string.h>
#include <unistd.h>

static bool take_decimal(const char **text, uint64_t most, uint64_t *number)
{
    if (**text < '0' || **text > '9')
        return false;
    char *end;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return *number <= most;
}

static struct error *parse_cpus(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    uint64_t first, last;
    for (const char *text = list; take_decimal(&text, CPU_SETSIZE - 1, &first); text++) {
        last = first;
        if (*text == '-') {
            text++;
            if (!take_decimal(&text, CPU_SETSIZE - 1, &last) || last < first)
                break;
        }
        for (uint64_t cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, cpus);
        if (!*text || strcmp(text, "\n") == 0)
            return NULL;
        if (*text != ',')
            break;
    }
    return error_detail(error_new("'%s' is not a list of CPUs", list), "Give numbers below %d and ranges, as in 0-3,8.",
                        CPU_SETSIZE);
}

static struct error *parse_pids(const char *list, u64_vector *pids)
{
    uint64_t pid;
    for (const char *text = list; take_decimal(&text, INT32_MAX, &pid) && pid; text++) {
        VECTOR_PUSH(pids, pid);
        if (!*text)
            return NULL;
        if (*text != ',')
            break;
    }
    return error_detail(error_new("'%s' is not a list of process IDs", list), "Give numbers, as in -p 4711,4712.");
}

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
        TRY(parse_pids(*list, &pids));
    cpu_set_t cpus;
    return request->cpus ? parse_cpus(request->cpus, &cpus) : NULL;
}

struct error *target_choose_cpus(struct target *target, const char *online, const char *wanted)
{
    TRY(parse_cpus(online, &target->online));
    TRY(parse_cpus(wanted ? wanted : online, &target->sampled));
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &target->sampled) && !CPU_ISSET(cpu, &target->online))
            return error_detail(error_new("CPU %zu is not online", cpu), "Choose from %.*s.",
                                (int)strcspn(online, "\n"), online);
    return NULL;
}

static void read_online_cpus(struct buffer *list)
{
    error_destroy(file_read("/sys/devices/system/cpu/online", list));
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
        TRY(parse_pids(*list, &target->pids));
    VECTOR_EACH(pid, &target->pids) {
        pid_t process = process_of_thread((pid_t)*pid);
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
