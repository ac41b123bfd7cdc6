#include "collect/live/perf_trailer.h"

#include "base/file.h"
#include "base/text.h"
#include "collect/live/processes.h"
#include "collect/perf_data/layout.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    NAME_ALIGNMENT = 64,
    BUILD_ID_ENTRY_FIXED_BYTES = 36,
};

void stored_attr_append(struct buffer *out, const struct perf_event_attr *attr)
{
    struct perf_event_attr stored = *attr;
    stored.size = STORED_ATTR_SIZE;
    size_t known = MIN_OF(sizeof stored, (size_t)stored.size);
    buffer_append(out, &stored, known);
    buffer_zeros(out, STORED_ATTR_SIZE - known);
}

static size_t padded_size(const char *text)
{
    return (strlen(text) / NAME_ALIGNMENT + 1) * NAME_ALIGNMENT;
}

static void append_padded(struct buffer *out, const char *text)
{
    buffer_text(out, text);
    buffer_zeros(out, padded_size(text) - strlen(text));
}

static void append_string(struct buffer *out, const char *text)
{
    buffer_u32(out, (uint32_t)padded_size(text));
    append_padded(out, text);
}

static void add_build_id(struct perf_trailer *trailer, uint16_t mode, const char *path, const struct build_id *id)
{
    CLEANUP(buffer_deinit) struct buffer entry = {0};
    struct perf_event_header header = {
        .misc = (uint16_t)(mode | MISC_BUILD_ID_HAS_SIZE),
        .size = (uint16_t)(BUILD_ID_ENTRY_FIXED_BYTES + padded_size(path)),
    };
    uint8_t size = MIN_OF(id->size, (uint8_t)BUILD_ID_PERF_BYTES);
    buffer_append(&entry, &header, sizeof header);
    buffer_u32(&entry, UINT32_MAX); /* the host, as against a guest */
    buffer_append(&entry, id->bytes, size);
    buffer_zeros(&entry, (size_t)BUILD_ID_PERF_BYTES - size);
    buffer_u32(&entry, size);
    append_padded(&entry, path);
    interner_add(&trailer->build_ids, entry.items, entry.count);
}

struct build_id perf_trailer_note(struct perf_trailer *trailer, const struct mmap2_record *mapping, const char *path)
{
    size_t identity_at = offsetof(struct mmap2_record, major);
    size_t number = interner_add(&trailer->seen_files, (const char *)mapping + identity_at,
                                 sizeof *mapping - identity_at + strlen(path));
    if (number == trailer->seen_ids.count) {
        struct build_id id = mmap2_build_id(mapping);
        bool in_kernel = (mapping->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
        if (in_kernel && text_starts_with(path, "[kernel.kallsyms]"))
            path = "[kernel.kallsyms]"; /* listed without the symbol that follows */
        if (!id.size && !in_kernel)
            id = process_mapped_build_id(mapping, path);
        if (id.size)
            add_build_id(trailer, in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, path, &id);
        VECTOR_PUSH(&trailer->seen_ids, id);
    }
    return trailer->seen_ids.items[number];
}

static void append_cpu_description(struct buffer *out, const char *fallback)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    file_try_read("/proc/cpuinfo", &content);
    const char *line = strstr(buffer_as_string(&content), "model name");
    const char *value = line ? strstr(line, ": ") : NULL;
    AUTO_FREE char *name = value ? string_copy_length(value + 2, strcspn(value + 2, "\n")) : string_copy(fallback);
    append_string(out, name);
}

static void append_events(const struct perf_trailer *trailer, struct buffer *out)
{
    buffer_u32(out, (uint32_t)trailer->event_count);
    buffer_u32(out, STORED_ATTR_SIZE);
    for (size_t i = 0; i < trailer->event_count; i++) {
        const struct live_event *event = &trailer->events[i];
        stored_attr_append(out, &event->attr);
        buffer_u32(out, (uint32_t)event->ids.count);
        append_string(out, event->name);
        buffer_append(out, event->ids.items, event->ids.count * sizeof(uint64_t));
    }
}

static void append_feature(const struct perf_trailer *trailer, enum feature_number feature, struct buffer *out)
{
    struct utsname system = {0};
    uname(&system);
    switch (feature) {
    case FEATURE_BUILD_ID:
        VECTOR_EACH(entry, &trailer->build_ids.entries)
            buffer_append(out, entry->bytes, entry->size);
        break;
    case FEATURE_HOSTNAME:
        append_string(out, system.nodename);
        break;
    case FEATURE_OS_RELEASE:
        append_string(out, system.release);
        break;
    case FEATURE_ARCHITECTURE:
        append_string(out, system.machine);
        break;
    case FEATURE_CPU_COUNT:
        buffer_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
        buffer_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
        break;
    case FEATURE_CPU_DESCRIPTION:
        append_cpu_description(out, system.machine);
        break;
    case FEATURE_COMMAND_LINE:
        buffer_u32(out, (uint32_t)trailer->command_line.count);
        VECTOR_EACH(word, &trailer->command_line)
            append_string(out, *word);
        break;
    case FEATURE_EVENT_DESCRIPTIONS:
        append_events(trailer, out);
        break;
    default: /* the presence of FEATURE_BRANCH_STACK says it all */
        break;
    }
}

static bool has_branch_stacks(const struct perf_trailer *trailer)
{
    for (size_t i = 0; i < trailer->event_count; i++)
        if (trailer->events[i].attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            return true;
    return false;
}

uint64_t perf_trailer_append(const struct perf_trailer *trailer, uint64_t offset, struct buffer *out)
{
    /* In rising order, which is how readers match the table with the bits. */
    static const enum feature_number features[] = {
        FEATURE_BUILD_ID,     FEATURE_HOSTNAME,           FEATURE_OS_RELEASE,
        FEATURE_ARCHITECTURE, FEATURE_CPU_COUNT,          FEATURE_CPU_DESCRIPTION,
        FEATURE_COMMAND_LINE, FEATURE_EVENT_DESCRIPTIONS, FEATURE_BRANCH_STACK,
    };
    size_t count = COUNT_OF(features) - !has_branch_stacks(trailer);
    uint64_t table[COUNT_OF(features)][2], bits = 0;
    buffer_zeros(out, count * sizeof *table);
    if (trailer->usage)
        usage_series_store(trailer->usage, out);
    for (size_t i = 0; i < count; i++) {
        size_t start = out->count;
        append_feature(trailer, features[i], out);
        table[i][0] = offset + start;
        table[i][1] = out->count - start;
        bits |= UINT64_C(1) << features[i];
    }
    memcpy(out->items, table, count * sizeof *table);
    return bits;
}

void perf_trailer_deinit(struct perf_trailer *trailer)
{
    interner_deinit(&trailer->seen_files);
    VECTOR_DEINIT(&trailer->seen_ids);
    interner_deinit(&trailer->build_ids);
}
