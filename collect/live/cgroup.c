#include "collect/live/cgroup.h"

#include "collect/live/processes.h"

#include <dirent.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>

static char *find_hierarchy(const char *mounts)
{
    FILE *table = setmntent(mounts, "re");
    if (!table)
        return NULL;
    char *root = NULL;
    for (const struct mntent *mount; (mount = getmntent(table));) {
        bool version_1 = strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "perf_event");
        if (version_1 || (!root && strcmp(mount->mnt_type, "cgroup2") == 0)) {
            free(root);
            root = string_copy(mount->mnt_dir);
        }
    }
    endmntent(table);
    return root;
}

static bool is_cgroup_of(const char *root, const char *directory)
{
    AUTO_FREE char *members = string_format("%s/cgroup.procs", directory);
    struct stat hierarchy, status;
    return stat(root, &hierarchy) == 0 && stat(members, &status) == 0 && status.st_dev == hierarchy.st_dev;
}

struct error *cgroup_find(const char *mounts, const char *name, char **directory)
{
    AUTO_FREE char *root = find_hierarchy(mounts);
    if (!root)
        return error_detail(
            error_new("cannot record cgroup %s: no cgroup file system with perf_event is mounted", name),
            "Mount cgroup2, or name the processes with -p.");
    AUTO_FREE char *below_root = string_format("%s/%s", root, name + strspn(name, "/"));
    const char *found = is_cgroup_of(root, name) ? name : is_cgroup_of(root, below_root) ? below_root : NULL;
    if (!found)
        return error_detail(error_new("there is no cgroup %s in %s", name, root),
                            "Give a directory there, or the path that /proc/PID/cgroup shows.");
    *directory = string_copy(found);
    return NULL;
}

void cgroup_list_processes(const char *directory, u64_vector *pids)
{
    AUTO_FREE char *members = string_format("%s/cgroup.procs", directory);
    process_list_from(members, pids);
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        AUTO_FREE char *child = string_format("%s/%s", directory, entry->d_name);
        cgroup_list_processes(child, pids);
    }
    closedir(entries);
}
