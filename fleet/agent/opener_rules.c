#include "fleet/agent/opener_rules.h"

#include "base/text.h"
#include "collect/live/layout.h"
#include "collect/live/memory_map.h"
#include "collect/live/off_cpu.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_PID_DIGITS = 9
};

static int refuse(void)
{
    errno = EACCES;
    return -1;
}

/* Whether it differs only in what a recorder sets for itself, none of which shows more of a process. */
static bool follows_model(const struct perf_event_attr *asked, struct perf_event_attr model)
{
    model.size = sizeof model;
    model.sample_type |= asked->sample_type & (PERF_SAMPLE_CPU | PERF_SAMPLE_READ);
    model.sample_period = asked->sample_period;
    model.read_format = asked->read_format;
    model.wakeup_events = asked->wakeup_events;
    model.watermark = asked->watermark;
    model.disabled = asked->disabled;
    model.pinned = asked->pinned;
    model.inherit = asked->inherit;
    model.enable_on_exec = asked->enable_on_exec;
    model.sample_id_all = asked->sample_id_all;
    model.use_clockid = asked->use_clockid;
    model.clockid = asked->clockid;
    model.mmap = asked->mmap;
    model.mmap2 = asked->mmap2;
    model.build_id = asked->build_id;
    model.comm = asked->comm;
    model.comm_exec = asked->comm_exec;
    model.task = asked->task;
    model.context_switch = asked->context_switch;
    return memcmp(&model, asked, sizeof model) == 0;
}

static bool is_planned(const struct opener_rules *rules, const struct perf_event_attr *asked)
{
    VECTOR_EACH(event, &rules->plan->events)
        if (follows_model(asked, event->attr))
            return true;
    return follows_model(asked, layout_dummy_event().attr) ||
           (rules->off_cpu && follows_model(asked, off_cpu_plan_event(rules->plan).attr));
}

static bool is_on_target(const struct opener_rules *rules, const struct event_call *call)
{
    enum target_kind kind = rules->target->kind;
    if (call->flags)
        return call->flags == PERF_FLAG_PID_CGROUP && kind == TARGET_CGROUP;
    if (call->subject < 0)
        return kind == TARGET_CPUS;
    /* The software source gives young threads events of their own. */
    return !call->subject || kind == TARGET_COMMAND || kind == TARGET_PROCESSES ||
           rules->plan->source == SOURCE_SOFTWARE;
}

int opener_rules_open_event(const struct opener_rules *rules, struct event_call call, pid_t asker)
{
    if (!is_planned(rules, &call.attr) || !is_on_target(rules, &call))
        return refuse();
    if (!call.flags)
        return event_open_in_group(call.attr, call.subject ? call.subject : asker, call.cpu, call.leader, 0);
    AUTO_CLOSE int cgroup = open(rules->target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return cgroup < 0 ? -1 : event_open_in_group(call.attr, cgroup, call.cpu, call.leader, call.flags);
}

static bool read_at(int file, uint64_t offset, void *bytes, size_t size)
{
    return pread(file, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* By hand and into fixed places, so that no library parses a stranger's file with the opener's rights. */
static bool has_debug_section(int file, const Elf64_Ehdr *header)
{
    Elf64_Shdr first, names, section;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || !read_at(file, header->e_shoff, &first, sizeof first))
        return false;
    uint64_t count = header->e_shnum ? header->e_shnum : first.sh_size;
    uint64_t names_index = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    if (!read_at(file, header->e_shoff + names_index * sizeof names, &names, sizeof names))
        return false;
    for (uint64_t i = 0; i < MIN_OF(count, UINT16_MAX); i++) {
        char name[sizeof ".zdebug_"] = "";
        if (!read_at(file, header->e_shoff + i * sizeof section, &section, sizeof section))
            return false;
        if (read_at(file, names.sh_offset + section.sh_name, name, sizeof name - 1) &&
            (text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_")))
            return true;
    }
    return false;
}

/* An overlay can show another inode than the list does, and a chroot another name. */
static bool is_mapped(pid_t pid, const char *name, uint64_t inode)
{
    CLEANUP(memory_map_deinit) struct memory_map map = {0};
    memory_map_read(&map, pid);
    VECTOR_EACH(mapping, &map.mappings)
        if (mapping->record.inode == inode || strcmp(mapping->path, name) == 0)
            return true;
    return false;
}

/* Merely opening a device can have effects, and so can reading the files of /proc, which have no size. */
static int open_plain_file(const char *path, struct stat *status)
{
    AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
    if (place < 0 || fstat(place, status) != 0)
        return -1;
    AUTO_FREE char *same = string_format("/proc/self/fd/%d", place);
    return S_ISREG(status->st_mode) && status->st_size ? open(same, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : refuse();
}

/* `name` is the file's in the process's root, or NULL if the path can only lead to a mapped file. */
static int open_elf_file(const char *path, pid_t pid, const char *name)
{
    struct stat status;
    int file = open_plain_file(path, &status);
    if (file < 0)
        return -1;
    Elf64_Ehdr header;
    if (read_at(file, 0, &header, sizeof header) && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
        (header.e_type == ET_EXEC || header.e_type == ET_DYN || header.e_type == ET_REL) &&
        (!name || has_debug_section(file, &header) || is_mapped(pid, name, status.st_ino)))
        return file;
    close(file);
    return refuse();
}

int opener_rules_open_file(const char *path)
{
    if (!text_starts_with(path, "/proc/"))
        return refuse();
    const char *number = path + strlen("/proc/"), *rest = number + strspn(number, "0123456789");
    if (rest == number || rest - number > MOST_PID_DIGITS)
        return refuse();
    pid_t pid = (pid_t)strtol(number, NULL, 10);
    if (strcmp(rest, "/maps") == 0)
        return open(path, O_RDONLY | O_CLOEXEC);
    if (text_starts_with(rest, "/root/"))
        return open_elf_file(path, pid, rest + strlen("/root"));
    bool is_mapping = text_starts_with(rest, "/map_files/") && !strchr(rest + strlen("/map_files/"), '/');
    return is_mapping || strcmp(rest, "/exe") == 0 ? open_elf_file(path, pid, NULL) : refuse();
}
