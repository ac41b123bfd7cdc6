#include "collect/live/process_memory.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "collect/live/mapping_query.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* A descriptor stays with the address space that it was opened on, and an id can pass to another thread. */
#define DESCRIPTOR_LIFE SECOND_NS

static int open_in_proc(pid_t thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void close_thread(struct open_thread *thread)
{
    if (!thread->id)
        return;
    close_descriptor_at(&thread->memory);
    close_descriptor_at(&thread->layout);
    close_descriptor_at(&thread->pages);
}

static void open_thread(struct process_memory *memory, pid_t id)
{
    struct open_thread *thread = memory->thread;
    close_thread(thread);
    thread->id = id;
    thread->time = nanoseconds_now();
    thread->memory = open_in_proc(id, "mem");
    thread->layout = open_in_proc(id, "maps");
    thread->pages = -1;
    thread->code.count = memory->region_count = 0;
    memory->is_fresh = true;
    memory->is_listed = false;
    memory->presence_start = UINT64_MAX;
}

/* After an exec, descriptors show nothing, or with vfork the parent. False if they cannot be the reason for a miss. */
static bool reopen(struct process_memory *memory)
{
    if (memory->is_fresh)
        return false;
    open_thread(memory, memory->thread->id);
    return true;
}

void process_memory_visit(struct process_memory *memory, pid_t id)
{
    struct open_thread *chosen = memory->threads;
    for (struct open_thread *thread = chosen; thread < memory->threads + MEMORY_OPEN_THREADS; thread++)
        if (chosen->id != id && (thread->id == id || thread->time < chosen->time))
            chosen = thread;
    memory->thread = chosen;
    memory->is_fresh = memory->is_listed = memory->spares_untouched = false;
    memory->region_count = 0;
    memory->presence_start = UINT64_MAX;
    if (chosen->id != id || nanoseconds_now() - chosen->time > DESCRIPTOR_LIFE)
        open_thread(memory, id);
}

/* Shared memory mostly has no file to look at. A device can lose its file too, but keeps its name. */
static enum region_kind kind_by_name(const char *name)
{
    bool is_shared_memory = text_starts_with(name, "[anon_shmem:") || text_starts_with(name, "/dev/zero ") ||
                            text_starts_with(name, "/dev/shm/") || text_starts_with(name, "/dev/hugepages/");
    bool may_be_device = name[0] != '/' || strstr(name, "/dev/") || text_starts_with(name, "/sys/") ||
                         text_starts_with(name, "/proc/") || text_starts_with(name, "/dmabuf:") ||
                         text_starts_with(name, "/drm mm object") || text_starts_with(name, "/i915");
    return is_shared_memory || !may_be_device ? REGION_RAM : REGION_UNREADABLE;
}

/* For a file on no block device. A userfaultfd can serve tmpfs and hugetlbfs, also through an overlay. */
static enum region_kind kind_of_file(pid_t thread, const char *name, bool is_code)
{
    AUTO_FREE char *path = string_format("/proc/%d/root%s", thread, name);
    AUTO_CLOSE int file = name[0] == '/' ? open(path, O_PATH | O_CLOEXEC) : -1;
    struct stat status;
    struct statfs system;
    if (file < 0 || fstat(file, &status) != 0 || fstatfs(file, &system) != 0)
        return kind_by_name(name);
    /* A private mapping of /dev/zero is anonymous memory. */
    if (!S_ISREG(status.st_mode))
        return strcmp(name, "/dev/zero") == 0 ? REGION_RAM : REGION_UNREADABLE;
    uint32_t type = (uint32_t)system.f_type;
    return type == TMPFS_MAGIC || type == HUGETLBFS_MAGIC || (type == OVERLAYFS_SUPER_MAGIC && !is_code) ? REGION_RAM
                                                                                                         : REGION_FILE;
}

static enum region_kind look_at_file(struct process_memory *memory, const struct listed_mapping *mapping, bool is_code)
{
    char name[PATH_MAX] = "";
    struct mapping_query query = {.address = mapping->record.start, .name = (uintptr_t)name, .name_size = sizeof name};
    if (!mapping->path && !mapping_query_ask(memory->thread->layout, &query))
        return REGION_UNREADABLE;
    return kind_of_file(memory->thread->id, mapping->path ? mapping->path : name, is_code);
}

/* The path is NULL if it has to be asked for. */
static struct region region_of(struct process_memory *memory, const struct listed_mapping *mapping)
{
    const struct mmap2_record *record = &mapping->record;
    struct region region = {.start = record->start, .end = record->start + record->length, .offset = record->offset};
    if (!(record->protection & PROT_READ))
        return region;
    bool is_code = (record->protection & (PROT_EXEC | PROT_WRITE)) == PROT_EXEC;
    uint64_t device = (uint64_t)record->major << 32 | record->minor;
    region.file = device ? hash_pair(device << 1 | is_code, record->inode) : 0;
    region.kind = record->major ? REGION_FILE : REGION_RAM;
    if (device && !record->major) {
        struct known_file *known = &memory->files[region.file % MEMORY_KNOWN_FILES];
        if (known->file != region.file || known->kind == REGION_UNREADABLE)
            *known = (struct known_file){region.file, look_at_file(memory, mapping, is_code)};
        region.kind = known->kind;
    }
    region.is_file_code = is_code && region.kind == REGION_FILE;
    return region;
}

static bool query_mapping(struct process_memory *memory, uint64_t address, struct listed_mapping *mapping)
{
    struct mapping_query query = {.address = address};
    while (!mapping_query_ask(memory->thread->layout, &query)) {
        if (errno == ENOTTY) {
            memory->takes_no_queries = true;
            open_thread(memory, memory->thread->id);
        }
        if (!reopen(memory))
            return false;
    }
    *mapping = (struct listed_mapping){.record = mapping_query_record(&query)};
    return true;
}

static void list_mappings(struct process_memory *memory)
{
    if (memory->is_listed)
        return;
    reopen(memory);
    memory_map_read(&memory->map, memory->thread->id);
    memory->is_listed = true;
    VECTOR_EACH(mapping, &memory->map.mappings)
        if (mapping->record.protection & PROT_EXEC)
            VECTOR_PUSH(&memory->thread->code, region_of(memory, mapping));
}

static bool find_listed_mapping(struct process_memory *memory, uint64_t address, struct listed_mapping *found)
{
    list_mappings(memory);
    VECTOR_EACH(mapping, &memory->map.mappings) {
        if (address - mapping->record.start < mapping->record.length) {
            *found = *mapping;
            return true;
        }
    }
    return false;
}

static const struct region *search(const struct region *regions, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (address - regions[i].start < regions[i].end - regions[i].start)
            return &regions[i];
    return NULL;
}

static struct region find_region(struct process_memory *memory, uint64_t address)
{
    const struct region *seen = search(memory->regions, MIN_OF(memory->region_count, (size_t)MEMORY_REGIONS), address);
    if (seen)
        return *seen;
    struct listed_mapping mapping;
    bool found = !memory->takes_no_queries && query_mapping(memory, address, &mapping);
    if (!found && !(memory->takes_no_queries && find_listed_mapping(memory, address, &mapping)))
        return (struct region){0};
    return memory->regions[memory->region_count++ % MEMORY_REGIONS] = region_of(memory, &mapping);
}

/* How many bytes from here are in memory, as far as one look tells. Reading those cannot fault. */
static size_t present_bytes(struct process_memory *memory, uint64_t address)
{
    uint64_t page_size = (uint64_t)getpagesize(), page = address / page_size;
    uint64_t start = page - page % MEMORY_PRESENCE_PAGES, end = page;
    if (memory->presence_start != start) {
        if (memory->thread->pages < 0)
            memory->thread->pages = open_in_proc(memory->thread->id, "pagemap");
        ssize_t size = pread(memory->thread->pages, memory->presence, sizeof memory->presence,
                             (off_t)(start * sizeof *memory->presence));
        if (size != sizeof memory->presence)
            return 0;
        memory->presence_start = start;
    }
    while (end - start < MEMORY_PRESENCE_PAGES && memory->presence[end - start] >> 63)
        end++;
    return end > page ? end * page_size - address : 0;
}

static ssize_t read_directly(const struct process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return process_vm_readv(memory->thread->id, &(struct iovec){bytes, size}, 1, &(struct iovec){(void *)address, size},
                            1, 0);
}

static ssize_t read_part(struct process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    /* Listing all mappings takes too long to do it at each visit. */
    size_t present = memory->takes_no_queries ? present_bytes(memory, address) : 0;
    if (present)
        return read_directly(memory, address, bytes, MIN_OF(size, present));
    struct region region = find_region(memory, address);
    if (region.kind == REGION_UNREADABLE)
        return 0;
    size = MIN_OF(size, region.end - address);
    /* Reading would map the page, and a userfaultfd that is registered later would never hear of it. */
    if (memory->spares_untouched && region.kind == REGION_RAM) {
        present = present_bytes(memory, address);
        size = MIN_OF(size, present ? present : (size_t)getpagesize() - address % (size_t)getpagesize());
        if (!present) {
            memset(bytes, 0, size);
            return (ssize_t)size;
        }
    }
    return region.kind == REGION_FILE ? read_directly(memory, address, bytes, size)
                                      : pread(memory->thread->memory, bytes, size, (off_t)address);
}

size_t process_memory_read(struct process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t part; done < size; done += (size_t)part)
        if ((part = read_part(memory, address + done, (uint8_t *)bytes + done, size - done)) <= 0)
            break;
    return done;
}

size_t process_memory_read_within(struct process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    uint64_t end = find_region(memory, address).end;
    return end ? process_memory_read(memory, address, bytes, MIN_OF(size, end - address)) : 0;
}

bool process_memory_find_code(struct process_memory *memory, uint64_t address, struct region *region)
{
    const struct region *listed = search(memory->thread->code.items, memory->thread->code.count, address);
    *region = listed ? *listed : find_region(memory, address);
    return region->is_file_code;
}

bool process_memory_is_batchable(struct process_memory *memory, uint64_t address)
{
    return memory->takes_no_queries ? present_bytes(memory, address) > 0
                                    : find_region(memory, address).kind == REGION_FILE;
}

size_t process_memory_read_batch(struct process_memory *memory, const struct iovec *here, size_t here_count,
                                 const struct iovec *there, size_t there_count)
{
    ssize_t size = there_count ? process_vm_readv(memory->thread->id, here, here_count, there, there_count, 0) : 0;
    return (size_t)MAX_OF(size, 0);
}

void process_memory_doubt_code(struct process_memory *memory)
{
    open_thread(memory, memory->thread->id);
}

void process_memory_deinit(struct process_memory *memory)
{
    for (struct open_thread *thread = memory->threads; thread < memory->threads + MEMORY_OPEN_THREADS; thread++) {
        close_thread(thread);
        VECTOR_DEINIT(&thread->code);
    }
    memory_map_deinit(&memory->map);
}

size_t process_memory_read_once(pid_t thread, uint64_t address, void *bytes, size_t size)
{
    CLEANUP(process_memory_deinit) struct process_memory memory = {0};
    process_memory_visit(&memory, thread);
    return process_memory_read_within(&memory, address, bytes, size);
}
