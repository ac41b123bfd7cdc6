#include "collect/live/perf_writer.h"

#include "base/file.h"
#include "binary/recorded_paths.h"
#include "collect/live/perf_trailer.h"
#include "collect/live/processes.h"
#include "collect/perf_data/layout.h"
#include "collect/sample.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_PENDING_BYTES = 1 << 20,
    MOST_HELD_FILES = 512,
};

struct file_header {
    char magic[8];
    uint64_t size, attr_entry_size;
    struct file_section attrs, data, event_types;
    uint64_t features[4];
};

struct perf_writer {
    struct perf_writer_options options;
    int descriptor;
    struct file_header header;
    struct buffer pending;
    bool round_has_records;
    struct perf_trailer trailer;
};

static struct error *write_failure(const struct perf_writer *writer, int code)
{
    return error_from_errno(code, "cannot write %s", writer->options.path);
}

static struct error *write_pending(struct perf_writer *writer)
{
    int code = file_write_all(writer->descriptor, writer->pending.items, writer->pending.count);
    writer->pending.count = 0;
    return code ? write_failure(writer, code) : NULL;
}

static struct error *write_header(const struct perf_writer *writer)
{
    ssize_t written = pwrite(writer->descriptor, &writer->header, sizeof writer->header, 0);
    return written == sizeof writer->header ? NULL : write_failure(writer, written < 0 ? errno : EIO);
}

static struct error *flush_records(struct perf_writer *writer)
{
    writer->header.data.size += writer->pending.count;
    TRY(write_pending(writer));
    return write_header(writer);
}

/* Through a symbolic link, it is the link's target that moves, so that the link leads to the new recording. */
static struct error *open_output(struct perf_writer *writer)
{
    AUTO_FREE char *resolved = realpath(writer->options.path, NULL);
    const char *path = resolved ? resolved : writer->options.path;
    struct stat status;
    if (writer->options.keep_old && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        AUTO_FREE char *old = string_format("%s.old", path);
        if (rename(path, old) != 0)
            return error_from_errno(errno, "cannot move the earlier %s to %s", path, old);
    }
    /* Private, because it shows where other processes have their code. */
    writer->descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return writer->descriptor < 0 ? write_failure(writer, errno) : NULL;
}

static struct error *begin_file(void *context, const struct live_event *events, size_t count)
{
    struct perf_writer *writer = context;
    struct buffer *out = &writer->pending;
    TRY(open_output(writer));
    writer->trailer.events = events;
    writer->trailer.event_count = count;

    struct file_header *header = &writer->header;
    memcpy(header->magic, "PERFILE2", sizeof header->magic);
    header->size = sizeof *header;
    header->event_types.offset = UNFINISHED_FILE_MARK;
    header->attr_entry_size = STORED_ATTR_SIZE + sizeof(struct file_section);
    buffer_zeros(out, sizeof *header);
    for (size_t i = 0; i < count; i++)
        buffer_append(out, events[i].ids.items, events[i].ids.count * sizeof(uint64_t));

    header->attrs = (struct file_section){out->count, count * header->attr_entry_size};
    struct file_section ids = {.offset = sizeof *header};
    for (size_t i = 0; i < count; i++) {
        ids = (struct file_section){ids.offset + ids.size, events[i].ids.count * sizeof(uint64_t)};
        stored_attr_append(out, &events[i].attr);
        buffer_append(out, &ids, sizeof ids);
    }
    header->data.offset = out->count;
    memcpy(out->items, header, sizeof *header);
    TRY(write_pending(writer));
    /* perf takes a file without any record for a broken one. */
    writer->round_has_records = true;
    return NULL;
}

static bool is_of_kernel(const struct perf_event_header *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* NULL unless the record maps a file's code, or the kernel's. */
static const char *mapped_path(const struct perf_event_header *record)
{
    size_t fixed = sizeof(struct mmap2_record);
    if (record->type != PERF_RECORD_MMAP2 || record->size <= fixed || record->misc & PERF_RECORD_MISC_MMAP_DATA)
        return NULL;
    const char *path = (const char *)record + fixed;
    if (!memchr(path, 0, record->size - fixed))
        return NULL;
    return is_of_kernel(record) || mapping_path_is_file(path) || mapping_path_is_memfd(path) ? path : NULL;
}

static bool holds_binary(int descriptor)
{
    AUTO_VECTOR load_segments segments = binary_read_segments_from(descriptor);
    return segments.count;
}

static void hold_file(struct held_files *held, const struct mmap2_record *mapping, const char *path)
{
    struct build_id id = mmap2_build_id(mapping);
    /* The distribution's libraries are many, and get no profile. */
    if (held->list.count >= MOST_HELD_FILES || path_is_system_library(path) ||
        held_files_find(held, &id, (struct inode){mapping->inode, mapping->generation}))
        return;
    int descriptor = process_open_mapped(mapping, path);
    /* A JIT's memory must be freed when the process is done with it. */
    if (descriptor >= 0 && mapping_path_is_memfd(path) && !holds_binary(descriptor))
        close_descriptor_at(&descriptor);
    if (descriptor >= 0)
        held_files_add(held, descriptor);
}

/* Kernels leave out long build IDs, and old ones all. Those at the file's end go by path, which can be ambiguous. */
static void add_mapping(struct perf_writer *writer, const struct mmap2_record *original, const char *path)
{
    struct mmap2_record mapping = *original;
    struct build_id id = perf_trailer_note(&writer->trailer, original, path);
    mmap2_set_build_id(&mapping, &id);
    if (writer->options.held && !is_of_kernel(&mapping.header))
        hold_file(writer->options.held, &mapping, path);
    buffer_append(&writer->pending, &mapping, sizeof mapping);
    buffer_append(&writer->pending, path, mapping.header.size - sizeof mapping);
}

static struct error *add_record(void *context, const struct perf_event_header *record)
{
    struct perf_writer *writer = context;
    const char *path = mapped_path(record);
    if (path)
        add_mapping(writer, (const void *)record, path);
    else
        buffer_append(&writer->pending, record, record->size);
    writer->round_has_records = true;
    return writer->pending.count >= MOST_PENDING_BYTES ? flush_records(writer) : NULL;
}

static struct error *finish_round(void *context)
{
    struct perf_writer *writer = context;
    if (!writer->round_has_records)
        return NULL;
    writer->round_has_records = false;
    struct perf_event_header round = {.type = TOOL_RECORD_FINISHED_ROUND, .size = sizeof round};
    buffer_append(&writer->pending, &round, sizeof round);
    return flush_records(writer);
}

struct error *perf_writer_create(const struct perf_writer_options *options, struct perf_writer **writer)
{
    struct stat status;
    if (strcmp(options->path, "-") == 0 ||
        (stat(options->path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))))
        return error_detail(error_new("cannot record into a pipe or standard output (%s)", options->path),
                            "The header of perf.data is written last. Give -o the name of a file.");
    TRY(file_check_writable(options->path));
    *writer = NEW(struct perf_writer);
    (*writer)->options = *options;
    (*writer)->descriptor = -1;
    (*writer)->trailer.command_line = options->command_line;
    return NULL;
}

struct record_sink perf_writer_sink(struct perf_writer *writer)
{
    return (struct record_sink){.context = writer, .begin = begin_file, .record = add_record, .round = finish_round};
}

struct error *perf_writer_finish(struct perf_writer *writer, const struct usage_series *usage)
{
    TRY(finish_round(writer));
    struct file_header *header = &writer->header;
    header->event_types.offset = 0;
    writer->trailer.usage = usage;
    header->features[0] =
        perf_trailer_append(&writer->trailer, header->data.offset + header->data.size, &writer->pending);
    TRY(write_pending(writer));
    TRY(write_header(writer));
    int result = close(writer->descriptor);
    writer->descriptor = -1;
    return result != 0 ? write_failure(writer, errno) : NULL;
}

void perf_writer_destroy(struct perf_writer *writer)
{
    if (!writer)
        return;
    close_descriptor_at(&writer->descriptor);
    buffer_deinit(&writer->pending);
    perf_trailer_deinit(&writer->trailer);
    free(writer);
}
