/* The layouts are those of pcHeader, _func and inlinedCall in Go's package "runtime". */
#include "binary/names/go_table.h"

#include "base/cursor.h"

static const uint32_t MAGIC_1_18 = 0xfffffff0, MAGIC_1_20 = 0xfffffff1;

/* A function's record, in words of 32 bits. */
enum {
    FUNCTION_NAME = 1,
    FUNCTION_FILES = 5,
    FUNCTION_LINES,
    FUNCTION_TABLE_COUNT,
    FUNCTION_UNIT,
    FUNCTION_FIRST_LINE,
    TABLE_OF_INLINING = 2,
    DATA_OF_INLINING = 3,
};

/* A value that holds for a stretch of code. */
struct run {
    uint64_t start, end;
    uint32_t value;
};
typedef VECTOR(struct run) runs;

struct describer {
    const struct go_table *table;
    const struct go_function *function;
    runs files, lines, calls;
    VECTOR(const struct source_frame *) frames; /* the function's own, then one for each inlined call */
};

static struct byte_span span_from(struct byte_span bytes, uint64_t offset)
{
    return offset < bytes.size ? (struct byte_span){bytes.bytes + offset, bytes.size - offset} : (struct byte_span){0};
}

/* UINT32_MAX, which is also Go's mark for none, if it lies outside. */
static uint32_t word_at(struct byte_span bytes, uint64_t index)
{
    uint32_t word = UINT32_MAX;
    if (index < bytes.size / sizeof word)
        memcpy(&word, bytes.bytes + index * sizeof word, sizeof word);
    return word;
}

/* NULL if there is none. */
static const char *string_at(struct byte_span bytes, uint32_t offset)
{
    struct byte_span rest = span_from(bytes, offset);
    return rest.size && *rest.bytes && memchr(rest.bytes, 0, rest.size) ? (const char *)rest.bytes : NULL;
}

bool go_table_parse(struct go_table *table, struct byte_span bytes)
{
    struct cursor header = cursor_over(bytes.bytes, bytes.size);
    uint32_t magic = cursor_u32(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&header))
        return false;
    struct go_table found = {.has_first_lines = magic == MAGIC_1_20};
    found.instruction_unit = cursor_u8(&header);
    found.address_size = cursor_u8(&header);
    if (!found.instruction_unit || (found.address_size != 4 && found.address_size != 8))
        return false;
    found.count = cursor_unsigned(&header, found.address_size);
    cursor_take_array(&header, 2, found.address_size);
    struct byte_span *parts[] = {&found.names, &found.units, &found.files, &found.values, &found.functions};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = span_from(bytes, cursor_unsigned(&header, found.address_size));
    if (header.failed || !found.count || !found.names.size || found.count >= found.functions.size / sizeof(uint64_t))
        return false;
    *table = found;
    return true;
}

/* That of function number `count` is the end of the last. */
static uint64_t start_of(const struct go_table *table, size_t number)
{
    return add_saturating(table->code_start, word_at(table->functions, 2 * number));
}

bool go_table_function_at(const struct go_table *table, uint64_t address, struct go_function *function,
                          struct address_range *gap)
{
    if (!table->count)
        return false;
    size_t low = 0, high = table->count;
    if (address < start_of(table, low)) {
        gap->end = MIN_OF(gap->end, start_of(table, low));
        return false;
    }
    if (address >= start_of(table, high)) {
        gap->start = MAX_OF(gap->start, start_of(table, high));
        return false;
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(start_of(table, middle) <= address ? &low : &high) = middle;
    }
    uint32_t offset = word_at(table->functions, 2 * low + 1);
    const char *name = string_at(table->names, word_at(span_from(table->functions, offset), FUNCTION_NAME));
    *function = (struct go_function){start_of(table, low), start_of(table, high), name, offset};
    return name != NULL;
}

/* Pairs of a signed change of the value, which starts at -1, and a length. */
static runs read_runs(const struct describer *describer, uint32_t offset)
{
    runs list = {0};
    struct byte_span bytes = offset ? span_from(describer->table->values, offset) : (struct byte_span){0};
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    struct run run = {.end = describer->function->start, .value = UINT32_MAX};
    for (bool is_first = true; run.end < describer->function->end; is_first = false) {
        uint32_t change = (uint32_t)cursor_uleb(&cursor);
        uint64_t length = multiply_saturating(cursor_uleb(&cursor), describer->table->instruction_unit);
        if (cursor.failed || (!change && !is_first))
            break;
        run.value += change & 1 ? ~(change >> 1) : change >> 1;
        run.start = run.end;
        run.end += MIN_OF(length, describer->function->end - run.start);
        if (length)
            VECTOR_PUSH(&list, run);
    }
    return list;
}

/* UINT32_MAX for none. Brings the interval's end down to where the value changes. */
static uint32_t value_at(const runs *list, struct source_interval *interval)
{
    const struct run *run = VECTOR_RANGE_AT(list, interval->start);
    if (!run)
        return UINT32_MAX;
    interval->end = MIN_OF(interval->end, run->end);
    return run->value;
}

static struct source_interval interval_from(const struct describer *describer, uint64_t address)
{
    const struct go_table *table = describer->table;
    struct source_interval interval = {.start = address, .end = describer->function->end};
    uint64_t unit = word_at(span_from(table->functions, describer->function->offset), FUNCTION_UNIT);
    interval.file = string_at(table->files, word_at(table->units, unit + value_at(&describer->files, &interval)));
    uint32_t line = value_at(&describer->lines, &interval), frame = value_at(&describer->calls, &interval) + 1;
    interval.line = line <= INT32_MAX ? line : 0;
    interval.frame = describer->frames.items[frame < describer->frames.count ? frame : 0];
    return interval;
}

static bool is_too_deep(const struct source_frame *frame)
{
    size_t depth = 0;
    for (; frame; frame = frame->caller)
        depth++;
    return depth >= SOURCE_MOST_INLINE_DEPTH;
}

/* A call is listed after the one that it lies in, and names an instruction that stands for its site. */
static void add_inlined_calls(struct describer *describer, struct byte_span calls, struct arena *arena)
{
    const struct go_table *table = describer->table;
    uint64_t count = 0, words = table->has_first_lines ? 4 : 5, name_word = table->has_first_lines ? 1 : 3;
    VECTOR_EACH(run, &describer->calls)
        count = MAX_OF(count, run->value + 1);
    for (uint64_t at = name_word; at < count * words; at += words) {
        const char *name = string_at(table->names, word_at(calls, at));
        struct source_interval site = interval_from(describer, describer->function->start + word_at(calls, at + 1));
        if (!name || is_too_deep(site.frame))
            return;
        struct source_frame *frame = ARENA_NEW(arena, struct source_frame);
        *frame = (struct source_frame){.caller = site.frame,
                                       .name = name,
                                       .name_is_symbol = true,
                                       .declaration_line = table->has_first_lines ? word_at(calls, at + 2) : 0,
                                       .call_file = site.file,
                                       .call_line = site.line};
        VECTOR_PUSH(&describer->frames, frame);
    }
}

/* The record ends with the number of its data, then the offsets of its further tables, then those of its data. */
static void read_inlining(struct describer *describer, struct byte_span record, struct arena *arena)
{
    uint64_t tables = FUNCTION_FIRST_LINE + 1 + (uint64_t)describer->table->has_first_lines;
    uint32_t table_count = word_at(record, FUNCTION_TABLE_COUNT), data_count = word_at(record, tables - 1) >> 24;
    if (table_count <= TABLE_OF_INLINING || data_count <= DATA_OF_INLINING)
        return;
    describer->calls = read_runs(describer, word_at(record, tables + TABLE_OF_INLINING));
    uint32_t offset = word_at(record, tables + table_count + DATA_OF_INLINING);
    add_inlined_calls(describer, span_from(describer->table->function_data, offset), arena);
}

bool go_table_describe(const struct go_table *table, const struct go_function *function, struct arena *arena,
                       struct source_function *source)
{
    struct byte_span record = span_from(table->functions, function->offset);
    struct describer describer = {.table = table, .function = function};
    describer.lines = read_runs(&describer, word_at(record, FUNCTION_LINES));
    if (!describer.lines.count)
        return false;
    describer.files = read_runs(&describer, word_at(record, FUNCTION_FILES));
    struct source_frame *frame = ARENA_NEW(arena, struct source_frame);
    *frame =
        (struct source_frame){.name = function->name,
                              .name_is_symbol = true,
                              .declaration_line = table->has_first_lines ? word_at(record, FUNCTION_FIRST_LINE) : 0};
    VECTOR_PUSH(&describer.frames, frame);
    read_inlining(&describer, record, arena);

    /* The lines end before the padding. */
    struct address_range range = {function->start, VECTOR_LAST(&describer.lines)->end};
    *source = (struct source_function){.frame = frame, .entry = range.start, .producer = ""};
    VECTOR_PUSH(&source->ranges, range);
    for (uint64_t address = range.start; address < range.end; address = VECTOR_LAST(&source->intervals)->end)
        VECTOR_PUSH(&source->intervals, interval_from(&describer, address));
    VECTOR_DEINIT(&describer.files);
    VECTOR_DEINIT(&describer.lines);
    VECTOR_DEINIT(&describer.calls);
    VECTOR_DEINIT(&describer.frames);
    return true;
}
