#include "collect/live/memory_map.h"

#include "binary/binary.h"
#include "collect/live/processes.h"
#include "collect/sample.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reads a number and steps over the separator after it. */
static uint64_t take_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);
    *text += **text != 0;
    return number;
}

/* A line is "start-end rwxp offset major:minor inode path". Returns the path, or NULL. */
static const char *parse_mapping(char *line, struct mmap2_record *mapping)
{
    mapping->start = take_number(&line, 16);
    mapping->length = take_number(&line, 16) - mapping->start;
    if (strlen(line) < 4)
        return NULL;
    mapping->protection =
        (line[0] == 'r' ? PROT_READ : 0u) | (line[1] == 'w' ? PROT_WRITE : 0u) | (line[2] == 'x' ? PROT_EXEC : 0u);
    mapping->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += 4;
    mapping->offset = take_number(&line, 16);
    mapping->major = (uint32_t)take_number(&line, 16);
    mapping->minor = (uint32_t)take_number(&line, 16);
    mapping->inode = take_number(&line, 10);
    line += strspn(line, " ");
    return !*line ? "//anon" : strlen(line) < PATH_MAX ? line : "//toolong";
}

void memory_map_read(struct memory_map *map, pid_t tid)
{
    map->text.count = map->mappings.count = 0;
    if (!process_read(tid, "maps", &map->text))
        return;
    buffer_u8(&map->text, 0);
    for (char *rest = (char *)map->text.items, *line; (line = strsep(&rest, "\n"));) {
        struct listed_mapping mapping = {
            .record = {.header = {.type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER}, .pid = (uint32_t)tid}};
        mapping.path = parse_mapping(line, &mapping.record);
        if (mapping.path)
            VECTOR_PUSH(&map->mappings, mapping);
    }
}

/* Whether this file's segment lies where a load at `bias` would have put it. */
static bool shows_segment(const struct memory_map *map, uint64_t inode, const struct load_segment *segment,
                          uint64_t bias)
{
    uint64_t address = segment->address + bias;
    VECTOR_EACH(mapping, &map->mappings) {
        const struct mmap2_record *record = &mapping->record;
        if (address - record->start < record->length)
            return record->inode == inode && record->offset + (address - record->start) == segment->offset;
    }
    return false;
}

/* Narrows the file's mapping to the part of its code that the copy covers. */
static bool cover_code(const load_segments *segments, uint64_t bias, const struct mmap2_record *copy,
                       struct mmap2_record *original)
{
    VECTOR_EACH(segment, segments) {
        uint64_t lead = segment->offset % (uint64_t)getpagesize(), address = segment->address + bias;
        uint64_t start = MAX_OF(address - lead, copy->start);
        uint64_t end = MIN_OF(address + segment->size, copy->start + copy->length);
        if (!segment->executable || start >= end)
            continue;
        original->start = start;
        original->length = end - start;
        original->offset = segment->offset + (start - address);
        original->protection = copy->protection;
        return true;
    }
    return false;
}

static bool is_copied_from(const struct memory_map *map, const struct listed_mapping *copy, struct listed_mapping *file)
{
    AUTO_CLOSE int descriptor = process_open_mapped(&file->record, file->path);
    if (descriptor < 0)
        return false;
    load_segments segments = binary_read_segments_from(descriptor);
    bool found = false;
    /* Segments can share a page of the file, so the mapping may be that of any. The data's place settles it. */
    for (size_t i = 0; i < segments.count && !found; i++) {
        uint64_t bias = file->record.start - file->record.offset + segments.items[i].offset - segments.items[i].address;
        found = shows_segment(map, file->record.inode, &segments.items[i], bias) &&
                shows_segment(map, file->record.inode, VECTOR_LAST(&segments), bias) &&
                cover_code(&segments, bias, &copy->record, &file->record);
    }
    VECTOR_DEINIT(&segments);
    return found;
}

bool memory_map_find_original(const struct memory_map *map, const struct listed_mapping *copy,
                              struct listed_mapping *original)
{
    if (mapping_path_is_file(copy->path))
        return false;
    /* Data follows code, so the next file is the only one that it can be. */
    for (const struct listed_mapping *next = copy; next <= VECTOR_LAST(&map->mappings); next++) {
        if (mapping_path_is_file(next->path)) {
            *original = *next;
            return is_copied_from(map, copy, original);
        }
    }
    return false;
}

void memory_map_deinit(struct memory_map *map)
{
    VECTOR_DEINIT(&map->mappings);
    buffer_deinit(&map->text);
}
