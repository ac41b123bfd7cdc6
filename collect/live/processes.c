#include "collect/live/processes.h"

#include "base/file.h"
#include "binary/binary.h"
#include "collect/live/mapping_query.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

bool process_read(pid_t pid, const char *name, struct buffer *content)
{
    AUTO_FREE char *path = string_format("/proc/%d/%s", pid, name);
    return file_try_read(path, content);
}

bool process_read_thread(pid_t pid, pid_t tid, const char *name, struct buffer *content)
{
    AUTO_FREE char *path = string_format("task/%d/%s", tid, name);
    return process_read(pid, path, content);
}

uint64_t status_number(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

pid_t process_status_id(pid_t pid, const char *label)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    process_read(pid, "status", &status);
    return (pid_t)status_number(buffer_as_string(&status), label);
}

bool process_read_stat(pid_t pid, pid_t tid, uint64_t fields[STAT_FIELDS])
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    bool was_read = tid ? process_read_thread(pid, tid, "stat", &content) : process_read(pid, "stat", &content);
    /* The name before it may hold any character. */
    const char *text = was_read ? strrchr(buffer_as_string(&content), ')') : NULL;
    for (size_t i = STAT_STATE; text && i < STAT_FIELDS && (text = strchr(text + 1, ' ')); i++)
        fields[i] = i == STAT_STATE ? (uint8_t)text[1] : strtoull(text, NULL, 10);
    return text != NULL;
}

static void list_numbered_entries(const char *path, u64_vector *numbers)
{
    CLEANUP(string_vector_deinit) string_vector names = folder_list(path);
    VECTOR_EACH(name, &names)
        if (**name >= '1' && **name <= '9')
            VECTOR_PUSH(numbers, strtoull(*name, NULL, 10));
}

void process_list_all(u64_vector *pids)
{
    list_numbered_entries("/proc", pids);
}

void process_list_threads(pid_t pid, u64_vector *tids)
{
    AUTO_FREE char *path = string_format("/proc/%d/task", pid);
    list_numbered_entries(path, tids);
}

void process_list_from(const char *path, u64_vector *pids)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    file_try_read(path, &list);
    for (char *rest = (char *)buffer_as_string(&list), *word; (word = strtok_r(rest, " \n", &rest));)
        if (*word != '0') /* a process in another PID namespace */
            VECTOR_PUSH(pids, strtoull(word, NULL, 10));
}

void process_list_children(pid_t pid, pid_t tid, u64_vector *pids)
{
    AUTO_FREE char *path = string_format("/proc/%d/task/%d/children", pid, tid);
    process_list_from(path, pids);
}

/* Goes by parents, because /proc/PID/task/TID/children is optional in the kernel. */
void process_add_descendants(u64_vector *pids)
{
    CLEANUP(u64_vector_deinit) u64_vector all = {0}, parents = {0};
    process_list_all(&all);
    VECTOR_EACH(pid, &all)
        VECTOR_PUSH(&parents, (pid_t)*pid == getpid() ? 0 : (uint64_t)process_status_id((pid_t)*pid, "\nPPid:"));
    for (size_t next = 0; next < pids->count; next++) {
        for (size_t i = 0; i < parents.count; i++) {
            if (parents.items[i] == pids->items[next]) {
                VECTOR_PUSH(pids, all.items[i]);
                parents.items[i] = 0;
            }
        }
    }
    u64_vector_sort_unique(pids);
}

/* A file that has since taken the name must not pass for it. */
static bool is_mapped_file(const struct mmap2_record *mapping, int descriptor)
{
    if (!(mapping->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
        return inode_matches(inode_of_descriptor(descriptor), (struct inode){mapping->inode, mapping->generation});
    struct build_id recorded = mmap2_build_id(mapping), found = binary_read_build_id_from(descriptor);
    return build_id_matches(&recorded, &found);
}

int process_open_mapped(const struct mmap2_record *mapping, const char *path)
{
    AUTO_FREE char *mapped = string_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid, mapping->start,
                                           mapping->start + mapping->length);
    AUTO_FREE char *in_root = string_format("/proc/%u/root%s", mapping->pid, path);
    AUTO_FREE char *program = string_format("/proc/%u/exe", mapping->pid);
    const char *candidates[] = {in_root, mapped, program, path}; /* map_files needs privileges */
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        /* Merely opening a device can have effects. */
        if (!file_is_regular(candidates[i]))
            continue;
        int descriptor = file_open_to_read(candidates[i]);
        if (descriptor >= 0 && is_mapped_file(mapping, descriptor))
            return descriptor;
        close_descriptor_at(&descriptor);
    }
    return -1;
}

/* This takes only the right to read the list of mappings, which CAP_PERFMON gives since Linux 6.15. */
static struct build_id ask_kernel_for_build_id(const struct mmap2_record *mapping)
{
    uint8_t bytes[BUILD_ID_PERF_BYTES] = {0};
    struct mapping_query query = {
        .address = mapping->start, .build_id_size = sizeof bytes, .build_id = (uintptr_t)bytes};
    AUTO_FREE char *path = string_format("/proc/%u/maps", mapping->pid);
    AUTO_CLOSE int descriptor = file_open_to_read(path);
    bool found = descriptor >= 0 && mapping_query_ask(descriptor, &query) && query.inode == mapping->inode &&
                 query.major == mapping->major && query.minor == mapping->minor;
    return build_id_from(bytes, found ? query.build_id_size : 0);
}

struct build_id process_mapped_build_id(const struct mmap2_record *mapping, const char *path)
{
    AUTO_CLOSE int descriptor = process_open_mapped(mapping, path);
    return descriptor < 0 ? ask_kernel_for_build_id(mapping) : binary_read_build_id_from(descriptor);
}
