#include "collect/perf_data/header.h"

#include "collect/perf_data/layout.h"

enum {
    MAGIC_BYTES = 8,
    FILE_HEADER_BYTES = 104,
    SECTION_BYTES = 16,
    FIRST_LOOK_BYTES = 1 << 16,
    MOST_LOOK_AHEAD_BYTES = 256 << 20,
    MOST_EVENT_IDS = 1 << 22,
};

static struct file_section read_section(struct cursor *cursor)
{
    struct file_section section = {.offset = cursor_u64(cursor)};
    section.size = cursor_u64(cursor);
    return section;
}

/*
 * Shows a section that lies ahead, counted from the input's position; the cursor has failed if it is not all there.
 * The look grows by steps, so that a false size costs no more memory than the file has bytes.
 */
static struct error *look_at(struct input *input, struct file_section section, struct cursor *content)
{
    uint64_t end = section.size ? add_saturating(section.offset, section.size) : 0;
    struct byte_span span = {0};
    for (size_t wanted = FIRST_LOOK_BYTES; span.size < end && end <= MOST_LOOK_AHEAD_BYTES; wanted *= 2) {
        TRY(input_peek(input, MIN_OF(wanted, end), &span));
        if (span.size < wanted)
            break;
    }
    *content = cursor_over(NULL, 0);
    if (span.size < end)
        cursor_fail(content);
    else if (end)
        *content = cursor_over(span.bytes + section.offset, section.size);
    return NULL;
}

static struct error *damaged_header(const char *why)
{
    struct error *error = error_new("the perf.data header is cut short or damaged");
    return error_detail(error_detail(error, "%s", why), "Copy the file again, or record again.");
}

static bool starts_with_magic(struct byte_span start, const char *magic)
{
    return start.size >= MAGIC_BYTES && memcmp(start.bytes, magic, MAGIC_BYTES) == 0;
}

bool recording_is_perf_data(struct byte_span start)
{
    return starts_with_magic(start, "PERFILE2") || starts_with_magic(start, "2ELIFREP") ||
           starts_with_magic(start, "PERFFILE");
}

static struct error *unsupported(const char *what)
{
    return error_detail(error_new("%s, which hotfeed cannot read", what),
                        "Pass the output of `perf script --show-mmap-events` instead, adding `-F +brstack` if it has "
                        "branch stacks.");
}

/* One entry: an attr of the recorder's size, then the place of its IDs. */
static struct error *read_event(struct input *input, struct file_section place, struct metadata *metadata,
                                uint64_t *id_count)
{
    struct cursor entry, ids;
    TRY(look_at(input, place, &entry));
    struct perf_event_attr attr = {0};
    size_t attr_size = place.size - SECTION_BYTES;
    const void *stored = cursor_take(&entry, attr_size);
    if (!stored)
        return damaged_header("Its list of events is missing, or lies beyond the first 256 MiB.");
    memcpy(&attr, stored, MIN_OF(attr_size, sizeof attr));

    TRY(look_at(input, read_section(&entry), &ids));
    *id_count += cursor_left(&ids) / sizeof(uint64_t);
    if (ids.failed || *id_count > MOST_EVENT_IDS)
        return damaged_header("An event's list of IDs is missing or too long.");
    return metadata_add_event(metadata, &attr, sizeof attr, ids);
}

static struct error *read_events(struct input *input, struct file_section list, uint64_t entry_size,
                                 struct metadata *metadata)
{
    if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_BYTES || list.size < entry_size)
        return damaged_header("It describes no event.");
    uint64_t id_count = 0;
    for (uint64_t i = 0; i < list.size / entry_size; i++) {
        struct file_section place = {add_saturating(list.offset, i * entry_size), entry_size};
        TRY(read_event(input, place, metadata, &id_count));
    }
    return NULL;
}

static struct error *skip_to_data(struct input *input, uint64_t distance)
{
    while (distance) {
        struct byte_span span;
        TRY(input_peek(input, 1, &span));
        if (!span.size)
            return damaged_header("The file ends before its first record.");
        size_t step = MIN_OF(span.size, distance);
        input_advance(input, step);
        distance -= step;
    }
    return NULL;
}

struct error *data_header_read(struct input *input, struct metadata *metadata, struct data_header *header)
{
    struct byte_span start;
    TRY(input_peek(input, FILE_HEADER_BYTES, &start));
    if (starts_with_magic(start, "2ELIFREP"))
        return unsupported("it was recorded on a big-endian machine");
    if (!starts_with_magic(start, "PERFILE2"))
        return unsupported("it has the first version of the perf.data format");

    struct cursor cursor = cursor_over(start.bytes, start.size);
    cursor_take(&cursor, MAGIC_BYTES);
    uint64_t header_size = cursor_u64(&cursor);
    *header = (struct data_header){.is_pipe = header_size == PIPE_HEADER_BYTES};
    if (header->is_pipe)
        return skip_to_data(input, PIPE_HEADER_BYTES);

    uint64_t entry_size = cursor_u64(&cursor);
    struct file_section events = read_section(&cursor);
    header->data_offset = cursor_u64(&cursor);
    header->data_size = cursor_u64(&cursor);
    if (read_section(&cursor).offset == UNFINISHED_FILE_MARK)
        header->data_size = 0;
    header->features = cursor_u64(&cursor);
    if (cursor.failed)
        return damaged_header("The file ends inside it.");
    if (header_size < FILE_HEADER_BYTES || header->data_offset < header_size)
        return damaged_header("Its own size is impossible.");
    if (header->features >> FEATURE_DIRECTORY & 1)
        return unsupported("it is part of a perf.data directory from `perf record --threads`");
    TRY(read_events(input, events, entry_size, metadata));
    return skip_to_data(input, header->data_offset);
}

static struct error *read_usage(struct input *input, uint64_t offset, struct recording_info *info)
{
    struct cursor content;
    TRY(look_at(input, (struct file_section){offset, USAGE_HEADER_BYTES}, &content));
    uint64_t size = usage_series_stored_size(content);
    if (!size)
        return NULL;
    TRY(look_at(input, (struct file_section){offset, size}, &content));
    info->losses.damaged_records += !usage_series_load(&info->usage, content);
    return NULL;
}

struct error *data_header_read_features(struct input *input, const struct data_header *header,
                                        struct metadata *metadata, bool *whole)
{
    uint64_t position = add_saturating(header->data_offset, header->data_size);
    struct file_section slot = {.size = SECTION_BYTES};
    *whole = true;
    for (uint64_t feature = 0; feature < 64; feature++) {
        if (!(header->features >> feature & 1))
            continue;
        if (metadata_wants_feature(feature)) {
            struct cursor entry, content;
            TRY(look_at(input, slot, &entry));
            struct file_section section = read_section(&entry);
            section.offset -= position; /* one that lies behind wraps around, out of reach */
            TRY(look_at(input, section, &content));
            if (entry.failed || content.failed)
                *whole = false;
            metadata_read_feature(metadata, feature, content);
        }
        slot.offset += SECTION_BYTES;
    }
    return *whole ? read_usage(input, slot.offset, metadata->info) : NULL;
}
