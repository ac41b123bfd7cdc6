/* PROCMAP_QUERY, which tells of one mapping. Linux has it since 6.11, and older headers lack it. */
#pragma once

#include "collect/live/sink.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

struct mapping_query {
    uint64_t size, flags, address;
    uint64_t start, end, permissions, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
};

/* `maps` is an open /proc/PID/maps. An older kernel fails with ENOTTY. */
static inline bool mapping_query_ask(int maps, struct mapping_query *query)
{
    query->size = sizeof *query;
    return ioctl(maps, _IOWR('f', 17, struct mapping_query), query) == 0;
}

static inline struct mmap2_record mapping_query_record(const struct mapping_query *query)
{
    return (struct mmap2_record){.start = query->start,
                                 .length = query->end - query->start,
                                 .offset = query->offset,
                                 .major = query->major,
                                 .minor = query->minor,
                                 .inode = query->inode,
                                 .protection = (uint32_t)query->permissions & (PROT_READ | PROT_WRITE | PROT_EXEC)};
}
