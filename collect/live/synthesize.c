#include "collect/live/synthesize.h"

#include "collect/live/memory_map.h"
#include "collect/live/processes.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

/* Pads the record, ends it with the event's sample_id fields, sets its size and hands it over. */
static struct error *send_record(const struct synthesizer *synthesizer, struct buffer *record, pid_t pid, pid_t tid)
{
    buffer_zeros(record, -record->count % sizeof(uint64_t));
    struct record_trailer trailer = {pid, tid, synthesizer->time};
    buffer_append(record, &trailer, sizeof trailer);
    if (synthesizer->event->attr.sample_type & PERF_SAMPLE_CPU)
        buffer_u64(record, 0);
    buffer_u64(record, synthesizer->event->ids.items[0]);
    struct perf_event_header *header = (void *)record->items;
    header->size = (uint16_t)record->count;
    return synthesizer->sink->record(synthesizer->sink->context, header);
}

static struct error *send_thread_name(const struct synthesizer *synthesizer, pid_t pid, pid_t tid)
{
    CLEANUP(buffer_deinit) struct buffer name = {0}, record = {0};
    if (!process_read(tid, "comm", &name) || !name.count)
        return NULL;
    struct perf_event_header header = {.type = PERF_RECORD_COMM};
    buffer_append(&record, &header, sizeof header);
    buffer_u32(&record, (uint32_t)pid);
    buffer_u32(&record, (uint32_t)tid);
    buffer_append(&record, name.items, MIN_OF(name.count - 1, 15));
    buffer_u8(&record, 0);
    return send_record(synthesizer, &record, pid, tid);
}

/* A path alone would not tell apart the programs of two containers. */
static void attach_build_id(struct synthesizer *synthesizer, struct mmap2_record *mapping, const char *path)
{
    struct file_identity *file = MAP_PUT(&synthesizer->files, makedev(mapping->major, mapping->minor), mapping->inode);
    if (!file->build_id.size)
        file->build_id = process_mapped_build_id(mapping, path);
    mmap2_set_build_id(mapping, &file->build_id);
}

static struct error *send_mapping(struct synthesizer *synthesizer, pid_t pid, const struct listed_mapping *listed)
{
    struct mmap2_record mapping = listed->record;
    if (mapping.inode && mapping.protection & PROT_EXEC)
        attach_build_id(synthesizer, &mapping, listed->path);
    mapping.pid = mapping.tid = (uint32_t)pid;
    CLEANUP(buffer_deinit) struct buffer record = {0};
    buffer_append(&record, &mapping, sizeof mapping);
    buffer_string(&record, listed->path);
    return send_record(synthesizer, &record, pid, pid);
}

struct error *synthesize_process(struct synthesizer *synthesizer, pid_t pid)
{
    CLEANUP(u64_vector_deinit) u64_vector threads = {0};
    CLEANUP(memory_map_deinit) struct memory_map map = {0};
    process_list_threads(pid, &threads);
    VECTOR_EACH(tid, &threads) {
        TRY(send_thread_name(synthesizer, pid, (pid_t)*tid));
        /* A main thread that has ended before the others shows no mappings. */
        if (!map.mappings.count)
            memory_map_read(&map, (pid_t)*tid);
    }
    VECTOR_EACH(mapping, &map.mappings) {
        struct listed_mapping original;
        if (!(mapping->record.protection & PROT_EXEC) && synthesizer->event->attr.mmap_data) {
            original = *mapping;
            original.record.header.misc |= PERF_RECORD_MISC_MMAP_DATA;
            TRY(send_mapping(synthesizer, pid, &original));
        }
        if (mapping->record.protection & PROT_EXEC)
            TRY(send_mapping(synthesizer, pid,
                             memory_map_find_original(&map, mapping, &original) ? &original : mapping));
    }
    return NULL;
}

struct error *synthesize_kernel_map(const struct synthesizer *synthesizer, const struct kernel_map *map)
{
    struct mmap2_record mapping = {
        .header = {.type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_KERNEL},
        .pid = UINT32_MAX,
        .start = map->start,
        .length = map->length,
        .offset = map->offset,
        .protection = PROT_READ | PROT_EXEC,
    };
    mmap2_set_build_id(&mapping, &map->build_id);
    CLEANUP(buffer_deinit) struct buffer record = {0};
    buffer_append(&record, &mapping, sizeof mapping);
    buffer_string(&record, map->path);
    return send_record(synthesizer, &record, 0, 0);
}

struct error *synthesize_mark(const struct synthesizer *synthesizer, pid_t pid, const char *name)
{
    struct mmap2_record mapping = {
        .header = {.type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA},
        .pid = (uint32_t)pid,
        .tid = (uint32_t)pid,
        .start = 1,
        .length = 1,
    };
    CLEANUP(buffer_deinit) struct buffer record = {0};
    buffer_append(&record, &mapping, sizeof mapping);
    buffer_string(&record, name);
    return send_record(synthesizer, &record, pid, pid);
}

struct error *synthesize_loss(const struct synthesizer *synthesizer, uint64_t lost)
{
    CLEANUP(buffer_deinit) struct buffer record = {0};
    struct perf_event_header header = {.type = PERF_RECORD_LOST};
    buffer_append(&record, &header, sizeof header);
    buffer_u64(&record, synthesizer->event->ids.items[0]);
    buffer_u64(&record, lost);
    return send_record(synthesizer, &record, 0, 0);
}

void synthesizer_deinit(struct synthesizer *synthesizer)
{
    MAP_DEINIT(&synthesizer->files);
}
