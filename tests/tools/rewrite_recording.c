/* rewrite_recording IN OUT: puts a perf.data file's events and records through the recorder's writer. */
#include "base/cursor.h"
#include "base/file.h"
#include "cli/frame/print.h"
#include "collect/live/perf_writer.h"

enum {
    MOST_EVENTS = 8,
    FIRST_USER_RECORD_TYPE = 64,
};

/* Follows an offset and a size. */
static struct cursor take_section(struct cursor *from, const struct buffer *file)
{
    struct cursor whole = cursor_over(file->items, file->count);
    cursor_seek(&whole, cursor_u64(from));
    return cursor_slice(&whole, cursor_u64(from));
}

static struct error *copy_records(struct cursor data, const struct record_sink *sink)
{
    while (cursor_left(&data)) {
        const struct perf_event_header *record = cursor_take(&data, sizeof *record);
        if (!record || !cursor_take(&data, record->size - sizeof *record))
            break;
        if (record->type < FIRST_USER_RECORD_TYPE)
            TRY(sink->record(sink->context, record));
    }
    return cursor_check(&data, "the records");
}

static struct error *rewrite(const struct buffer *file, struct perf_writer *writer)
{
    struct cursor header = cursor_over(file->items, file->count);
    cursor_seek(&header, 16);
    size_t attr_size = cursor_u64(&header) - 16, count = 0;
    struct live_event events[MOST_EVENTS] = {0};
    for (struct cursor attrs = take_section(&header, file); cursor_left(&attrs) && count < MOST_EVENTS; count++) {
        const void *attr = cursor_take(&attrs, attr_size);
        if (!attr)
            return cursor_check(&attrs, "the attrs");
        struct live_event *event = &events[count];
        memcpy(&event->attr, attr, MIN_OF(attr_size, sizeof event->attr));
        event->name = "replayed";
        struct cursor ids = take_section(&attrs, file);
        event->ids.count = cursor_left(&ids) / sizeof(uint64_t);
        event->ids.items = (uint64_t *)cursor_take(&ids, cursor_left(&ids));
    }
    struct record_sink sink = perf_writer_sink(writer);
    TRY(sink.begin(sink.context, events, count));
    TRY(copy_records(take_section(&header, file), &sink));
    return perf_writer_finish(writer, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return print_failure(error_new("usage: rewrite_recording IN OUT"), 2);
    CLEANUP(buffer_deinit) struct buffer file = {0};
    struct perf_writer *writer = NULL;
    struct error *error = file_read(argv[1], &file);
    if (!error)
        error = perf_writer_create(&(struct perf_writer_options){.path = argv[2]}, &writer);
    if (!error)
        error = rewrite(&file, writer);
    perf_writer_destroy(writer);
    return error ? print_failure(error, 1) : 0;
}
