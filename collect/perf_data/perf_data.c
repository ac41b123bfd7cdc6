#include "collect/perf_data/perf_data.h"

#include "base/text.h"
#include "collect/perf_data/decode.h"
#include "collect/perf_data/group.h"
#include "collect/perf_data/header.h"
#include "collect/perf_data/order.h"
#include "collect/perf_data/stream.h"

struct perf_data {
    struct input *input;
    struct warnings *warnings;
    struct data_header header;
    struct metadata metadata;
    struct chunk_pool pool;
    struct record_stream stream;
    struct time_order order;
    struct loss_tally tally;
    struct group_reader groups;
    struct chunk *lent; /* holds the record that the caller has */
    bool finished;
    uint64_t aligned_copy[RECORD_MOST_BYTES / sizeof(uint64_t)];
};

struct error *perf_data_open(struct input *input, struct recording_info *info, struct warnings *warnings,
                             struct perf_data **reader)
{
    struct perf_data *opened = NEW(struct perf_data);
    opened->input = input;
    opened->warnings = warnings;
    opened->metadata.info = info;
    struct error *error = data_header_read(input, &opened->metadata, &opened->header);
    if (error) {
        perf_data_destroy(opened);
        return error_context(error, "%s", input_name(input));
    }
    uint64_t size = opened->header.data_size;
    opened->stream = (struct record_stream){.input = input,
                                            .bytes_left = size ? size : STREAM_SIZE_UNKNOWN,
                                            .plain.pool = &opened->pool,
                                            .unpacked.pool = &opened->pool};
    *reader = opened;
    return NULL;
}

static void warn_cut_short(struct perf_data *reader, const char *what, const char *consequence)
{
    reader->metadata.info->losses.cut_short = true;
    warnings_add(reader->warnings,
                 error_detail(error_new("%s %s", input_name(reader->input), what), "%s", consequence));
}

static struct error *read_ending(struct perf_data *reader)
{
    if (!reader->header.is_pipe && !reader->header.data_size) {
        warn_cut_short(reader, "was never finished: its recorder was killed, or is still running",
                       "All its whole records were read.");
    } else if (reader->stream.state == STREAM_DAMAGED) {
        reader->tally.damaged_records++;
        warn_cut_short(reader, "has a damaged record that hides all later ones",
                       "The records before it were read. Copy the file again, or record again, to get the rest.");
    } else if (reader->stream.state == STREAM_CUT_SHORT) {
        warn_cut_short(reader, "is cut short",
                       "All its whole records were read. Copy the file again, or record again, to get the rest.");
    } else {
        bool whole;
        TRY(data_header_read_features(reader->input, &reader->header, &reader->metadata, &whole));
        if (!whole)
            warn_cut_short(reader, "is cut short after its last record",
                           "All samples were read, but build IDs and event names may be missing.");
    }
    return NULL;
}

static void warn_of_late_records(const struct perf_data *reader)
{
    uint64_t count = reader->order.late_records;
    if (!count)
        return;
    struct error *warning = error_new("%s has %s record%s too far out of time order to be sorted",
                                      input_name(reader->input), text_of_count(count).text, text_plural(count));
    error_detail(warning, "Some samples may be unmapped, or given to the wrong binary.");
    warnings_add(reader->warnings, error_detail(warning, "Record again with smaller rings (perf's -m)."));
}

static struct error *finish(struct perf_data *reader)
{
    if (reader->finished)
        return NULL;
    reader->finished = true;
    const char *name = input_name(reader->input);
    if (!reader->metadata.table.events.count)
        return error_detail(error_new("%s: the recording ends before it describes any event", name),
                            "The recorder probably failed to start: see its messages, and record again.");
    TRY(read_ending(reader));
    metadata_describe_events(&reader->metadata);
    warn_of_late_records(reader);
    struct recording_losses *losses = &reader->metadata.info->losses;
    losses->lost_samples = loss_tally_samples(&reader->tally);
    losses->throttles = reader->tally.throttles;
    losses->damaged_records += reader->tally.damaged_records;
    return NULL;
}

/* 0 for a record that does not wait. If only samples have times, sorting would part them from their mappings. */
static uint64_t time_to_sort_by(const struct perf_data *reader, const uint8_t *bytes)
{
    const struct event_table *table = &reader->metadata.table;
    return table->events.count && table->events.items[0]->attr.sample_id_all ? decode_time(table, bytes) : 0;
}

static bool is_user_mapping(struct perf_event_header header)
{
    return (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2) &&
           (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL;
}

/* Reads one stored record. *ready is set if it is to be decoded at once. */
static struct error *take_in_record(struct perf_data *reader, const uint8_t **ready)
{
    struct stored_record stored;
    TRY(record_stream_next(&reader->stream, &stored));
    if (!stored.bytes) {
        time_order_end(&reader->order);
    } else if (decode_wants_type(stored.header.type)) {
        reader->order.has_user_mappings |= is_user_mapping(stored.header);
        uint64_t time = time_to_sort_by(reader, stored.bytes);
        if (time) {
            chunk_hold(stored.chunk);
            time_order_add(&reader->order, time, stored.bytes, stored.chunk);
        } else {
            *ready = stored.bytes;
        }
    } else if (stored.header.type == TOOL_RECORD_FINISHED_ROUND) {
        time_order_end_round(&reader->order);
    } else if (stored.header.type >= TOOL_RECORD_FIRST) {
        struct cursor body = cursor_over(stored.bytes, stored.header.size);
        cursor_take(&body, sizeof stored.header);
        return error_context(metadata_read_record(&reader->metadata, stored.header, body), "%s",
                             input_name(reader->input));
    }
    return NULL;
}

/* The next record in time order, or NULL. */
static struct error *next_in_order(struct perf_data *reader, const uint8_t **bytes)
{
    chunk_release(&reader->pool, reader->lent);
    reader->lent = NULL;
    for (*bytes = NULL; !*bytes;) {
        struct waiting_record oldest;
        if (time_order_take(&reader->order, reader->pool.bytes_in_use, &oldest)) {
            reader->lent = oldest.companion;
            *bytes = oldest.bytes;
        } else if (reader->stream.state == STREAM_OPEN) {
            TRY(take_in_record(reader, bytes));
        } else {
            break;
        }
    }
    return NULL;
}

/* Compressed records and features have odd sizes, which shift whatever follows them. */
static const void *align_record(struct perf_data *reader, const uint8_t *bytes)
{
    if ((uintptr_t)bytes % sizeof(uint64_t) == 0)
        return bytes;
    struct perf_event_header header;
    memcpy(&header, bytes, sizeof header);
    return memcpy(reader->aligned_copy, bytes, header.size);
}

struct error *perf_data_next(struct perf_data *reader, struct record *record)
{
    for (;;) {
        const uint8_t *bytes;
        TRY(next_in_order(reader, &bytes));
        if (!bytes) {
            *record = (struct record){.kind = RECORD_END};
            return finish(reader);
        }
        bytes = align_record(reader, bytes);
        if (!decode_record(&reader->metadata.table, bytes, record, &reader->tally))
            continue;
        if (record->kind == RECORD_SAMPLE)
            group_reader_add(&reader->groups, &reader->metadata.table, bytes, &record->sample);
        return NULL;
    }
}

void perf_data_destroy(struct perf_data *reader)
{
    if (!reader)
        return;
    time_order_end(&reader->order);
    for (struct waiting_record waiting; time_order_take(&reader->order, 0, &waiting);)
        chunk_release(&reader->pool, waiting.companion);
    chunk_release(&reader->pool, reader->lent);
    time_order_deinit(&reader->order);
    record_stream_deinit(&reader->stream);
    chunk_pool_deinit(&reader->pool);
    group_reader_deinit(&reader->groups);
    metadata_deinit(&reader->metadata);
    free(reader);
}
