/*
 * Reads another process's memory so that it cannot tell: no userfaultfd hears of it, and no device is read.
 *
 * Neither of the kernel's two ways does that alone. process_vm_readv refuses devices, but hands a missing page to a
 * userfaultfd and waits. /proc/PID/mem fails on such a page, but reads devices. So the mapping decides which is used.
 */
#pragma once

#include "collect/live/memory_map.h"

#include <sys/uio.h>

enum region_kind {
    REGION_UNREADABLE,
    REGION_RAM,  /* anonymous or shared memory: it may have a userfaultfd, and is no device */
    REGION_FILE, /* it cannot have a userfaultfd */
};

/* One mapping. */
struct region {
    uint64_t start, end;
    enum region_kind kind;
    bool is_file_code; /* a REGION_FILE that can be run and not written */
    uint64_t file;     /* a hash of its device and inode, or 0 */
    uint64_t offset;
};

enum {
    MEMORY_OPEN_THREADS = 8,
    MEMORY_REGIONS = 32,
    MEMORY_KNOWN_FILES = 256,
    MEMORY_PRESENCE_PAGES = 32,
};

struct open_thread {
    pid_t id;                  /* 0 if nothing is open */
    int memory, layout, pages; /* /proc/ID/mem, maps and pagemap; the last is -1 until it is needed */
    uint64_t time;
    VECTOR(struct region) code; /* where the kernel takes no queries: its files' code, as last listed */
};

struct known_file {
    uint64_t file;
    enum region_kind kind;
};

/* All zeros is ready. It keeps three descriptors for each of the last few threads. */
struct process_memory {
    bool takes_no_queries; /* the kernel is older than 6.11 */
    struct open_thread threads[MEMORY_OPEN_THREADS];
    struct known_file files[MEMORY_KNOWN_FILES];

    /* The rest lasts for one visit. */
    struct open_thread *thread;
    bool is_fresh, is_listed; /* the descriptors were opened, and `map` was read, during this visit */
    bool spares_untouched;    /* set it for reads that the thread will not make itself: such pages then read as zeros */
    size_t region_count;
    struct region regions[MEMORY_REGIONS];
    struct memory_map map;
    uint64_t presence_start, presence[MEMORY_PRESENCE_PAGES];
};

/* Starts a short visit, during which a mapping that has been looked up is taken to stay. */
void process_memory_visit(struct process_memory *memory, pid_t id);
/* Reads up to the first page that cannot be had, and returns how many bytes that gave. */
size_t process_memory_read(struct process_memory *memory, uint64_t address, void *bytes, size_t size);
/* The same, within one mapping. Reading a neighbour would fill its untouched pages, which a later pager finds taken. */
size_t process_memory_read_within(struct process_memory *memory, uint64_t address, void *bytes, size_t size);
/* The mapping at an address, if it is a file's code. */
bool process_memory_find_code(struct process_memory *memory, uint64_t address, struct region *region);
/* Call it when such a mapping did not hold what was expected. */
void process_memory_doubt_code(struct process_memory *memory);
/* Whether a read at this address can never fault into a pager. */
bool process_memory_is_batchable(struct process_memory *memory, uint64_t address);
/* Reads from such addresses or from a file's code, at a third of the cost, up to the first part that is gone. */
size_t process_memory_read_batch(struct process_memory *memory, const struct iovec *here, size_t here_count,
                                 const struct iovec *there, size_t there_count);
void process_memory_deinit(struct process_memory *memory);

/* A whole visit for one read within one mapping. */
size_t process_memory_read_once(pid_t thread, uint64_t address, void *bytes, size_t size);
