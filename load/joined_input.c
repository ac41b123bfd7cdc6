#include "load/joined_input.h"

#include "base/cursor.h"
#include "base/input_filter.h"
#include "counts/file/counts_file.h"
#include "emit/stacks/folded.h"

#include <ctype.h>

enum {
    BYTES_TO_JUDGE = 16,
    BYTES_TO_FIND_LINE_FEED = 64 * 1024,
    /* The framing of perf.data. */
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    DATA_SECTION_AT = 40,
    FEATURE_BITS_AT = 72,
    SECTION_SIZE = 16,
    RECORD_HEADER_SIZE = 8,
    RECORD_TRACING_DATA = 66,
    RECORD_AUXTRACE = 71,
};

/* Passes the bytes of one part on. `measure`, until it is NULL, finds how many more are sure to belong to it: 0 at its
 * end. */
struct part {
    struct input_filter filter;
    struct joined_input *joined;
    struct error *(*measure)(struct part *part, uint64_t *size);
    uint64_t position, sure;
    size_t features;
};

static bool starts_with(struct byte_span span, const char *text)
{
    return span.size >= strlen(text) && memcmp(span.bytes, text, strlen(text)) == 0;
}

static enum part_kind kind_by_magic(struct byte_span start)
{
    if (starts_with(start, "PERFILE2"))
        return PART_PERF_DATA;
    if (counts_file_starts(start))
        return PART_COUNTS;
    return starts_with(start, "\x1f\x8b\x08") || starts_with(start, "\x28\xb5\x2f\xfd") ? PART_COMPRESSED : PART_OTHER;
}

/* Shows the next line without its end. *size includes the end. */
static struct error *peek_line(struct input *input, struct byte_span *line, uint64_t *size)
{
    const uint8_t *end = NULL;
    for (size_t seen = 0; !end && seen <= INPUT_LONGEST_LINE; seen = line->size) {
        TRY(input_peek(input, seen + 1, line));
        end = memchr(line->bytes + seen, '\n', line->size - seen);
        if (!end && (line->size == seen || line->size >= BYTES_TO_FIND_LINE_FEED))
            end = memchr(line->bytes, '\r', line->size - (line->size > seen));
        if (line->size == seen)
            break;
    }
    *size = end ? (size_t)(end - line->bytes) + 1 : line->size;
    line->size = *size - (end != NULL);
    while (line->size && line->bytes[line->size - 1] == '\r')
        line->size--;
    return NULL;
}

static struct error *measure_line(struct part *part, uint64_t *size)
{
    struct byte_span line;
    TRY(peek_line(part->filter.source, &line, size));
    bool is_other = kind_by_magic(line) != PART_OTHER ||
                    (part->joined->kind == PART_FOLDED ? !folded_goes_on(line)
                                                       : part->joined->seeks_folded && folded_is_stack(line, true));
    if (is_other && part->position)
        *size = 0;
    part->joined->lines += *size > 0;
    return NULL;
}

static struct error *peek_cursor(struct part *part, size_t wanted, struct cursor *cursor)
{
    struct byte_span span;
    TRY(input_peek(part->filter.source, wanted, &span));
    *cursor = cursor_over(span.bytes, MIN_OF(span.size, wanted));
    return NULL;
}

/* A record's type is a small number, so it is never two letters. */
static struct error *measure_record(struct part *part, uint64_t *size)
{
    struct cursor record;
    TRY(peek_cursor(part, BYTES_TO_JUDGE, &record));
    bool is_other = record.size > 1 && ((isprint(record.bytes[0]) && isprint(record.bytes[1])) ||
                                        kind_by_magic((struct byte_span){record.bytes, record.size}) != PART_OTHER);
    uint32_t type = cursor_u32(&record);
    cursor_u16(&record);
    *size = cursor_u16(&record);
    if (*size < RECORD_HEADER_SIZE)
        *size = UINT64_MAX;
    if (type == RECORD_AUXTRACE || type == RECORD_TRACING_DATA)
        *size = add_saturating(*size, type == RECORD_AUXTRACE ? cursor_u64(&record) : cursor_u32(&record));
    if (is_other)
        *size = 0;
    return NULL;
}

/* Some writers leave a few bytes after the last feature. Text has no zeros. */
static struct error *measure_padding(struct part *part, uint64_t *size)
{
    struct cursor rest;
    TRY(peek_cursor(part, BYTES_TO_JUDGE, &rest));
    *size = 0;
    for (size_t i = 0; i < rest.size && kind_by_magic((struct byte_span){rest.bytes + i, rest.size - i}) == PART_OTHER;
         i++)
        *size = rest.bytes[i] ? *size : i + 1;
    if (*size == 0)
        part->measure = NULL;
    return NULL;
}

static struct error *measure_features(struct part *part, uint64_t *size)
{
    struct cursor table;
    TRY(peek_cursor(part, part->features * SECTION_SIZE, &table));
    uint64_t end = part->position + table.size;
    while (cursor_left(&table)) {
        uint64_t section_end = cursor_u64(&table);
        section_end = add_saturating(section_end, cursor_u64(&table));
        end = MAX_OF(end, section_end);
    }
    *size = end - part->position;
    part->measure = measure_padding;
    return NULL;
}

static struct error *measure_header(struct part *part, uint64_t *size)
{
    struct cursor header;
    TRY(peek_cursor(part, FILE_HEADER_SIZE, &header));
    cursor_u64(&header);
    *size = cursor_u64(&header);
    part->measure = measure_record;
    if (*size == PIPE_HEADER_SIZE)
        return NULL;
    cursor_seek(&header, DATA_SECTION_AT);
    uint64_t data_offset = cursor_u64(&header), data_size = cursor_u64(&header);
    cursor_seek(&header, FEATURE_BITS_AT);
    while (cursor_left(&header))
        part->features += (size_t)__builtin_popcountll(cursor_u64(&header));
    *size = header.failed || !data_offset ? UINT64_MAX : add_saturating(data_offset, data_size);
    /* The header of a killed recorder has no size, and no features follow its records. */
    if (data_size)
        part->measure = measure_features;
    return NULL;
}

static struct error *read_part(struct input_filter *filter, uint8_t *bytes, size_t room, size_t *size)
{
    struct part *part = (struct part *)filter;
    for (*size = 0; *size < room;) {
        if (!part->sure && part->measure)
            TRY(part->measure(part, &part->sure));
        size_t got = 0;
        if (part->sure)
            TRY(input_read(filter->source, bytes + *size, MIN_OF(room - *size, part->sure), &got));
        if (!got)
            break;
        part->sure -= got;
        part->position += got;
        *size += got;
    }
    return NULL;
}

/* Comments and blank lines go with `perf script` text, whose header they may be; so look past them. */
static struct error *judge_text(struct joined_input *joined)
{
    struct byte_span line;
    uint64_t size;
    TRY(peek_line(joined->whole, &line, &size));
    bool is_folded = folded_is_stack(line, false);
    struct byte_span rest;
    TRY(input_peek(joined->whole, BYTES_TO_FIND_LINE_FEED, &rest));
    while (!is_folded && rest.size) {
        const uint8_t *feed = memchr(rest.bytes, '\n', rest.size);
        size_t length = feed ? (size_t)(feed - rest.bytes) : rest.size;
        line = (struct byte_span){rest.bytes, length - (length && rest.bytes[length - 1] == '\r')};
        is_folded = folded_is_stack(line, false);
        if (!feed || !folded_goes_on(line))
            break;
        rest = (struct byte_span){feed + 1, rest.size - length - 1};
    }
    joined->kind = is_folded ? PART_FOLDED : PART_OTHER;
    return NULL;
}

struct error *joined_input_next(struct joined_input *joined, struct input **part)
{
    *part = NULL;
    struct byte_span start;
    TRY(input_peek(joined->whole, BYTES_TO_JUDGE, &start));
    if (!start.size)
        return NULL;
    joined->kind = kind_by_magic(start);
    bool is_text = joined->kind == PART_OTHER;
    if (is_text && !joined->parts)
        TRY(input_decode_text(joined->whole));
    if (is_text)
        TRY(judge_text(joined));
    joined->parts++;
    joined->lines_before = joined->lines;
    struct part *filter = NEW(struct part);
    filter->filter = (struct input_filter){.read = read_part, .source = joined->whole, .borrows_source = true};
    filter->joined = joined;
    filter->measure = is_text ? measure_line : joined->kind == PART_PERF_DATA ? measure_header : NULL;
    filter->sure = filter->measure ? 0 : UINT64_MAX;
    return input_open_filter(&filter->filter, part);
}

struct error *joined_input_finish(struct input *part)
{
    struct byte_span rest;
    struct error *error;
    while (!(error = input_peek(part, 1, &rest)) && rest.size)
        input_advance(part, rest.size);
    input_destroy(part);
    return error;
}
