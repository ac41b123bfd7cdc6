#include "emit/stacks/pprof.h"

#include "views/stacks/place_names.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

/* The field numbers of profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD
};
enum {
    VALUE_TYPE = 1,
    VALUE_UNIT
};
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT
};
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINE_FRAMES
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYMBOL,
    FUNCTION_FILE,
    FUNCTION_START_LINE
};

enum {
    WIRE_BYTES = 2,
    /* Processes load a file at different addresses, so each file gets a range of its own, this many bits wide. */
    MAPPING_BITS = 36,
    PAGE_BYTES = 4096,
    GZIP_WINDOW = 15 + 16,
};

/* Its ID is its position plus 1. */
struct pprof_mapping {
    uint64_t module, unused_key, last_place;
    bool has_functions, has_lines;
};

struct writer {
    struct buffer message;
    struct place_names places;
    struct interner strings, functions;
    MAP(struct pprof_mapping) mappings;
    u64_vector leaf_samples; /* by place */
    uint64_t total;
    struct pprof_summary *summary;
    const struct weighing *weighing;
    bool is_cpu_time; /* else the second value counts the event itself */
};

static void put_number(struct buffer *message, unsigned field, uint64_t number)
{
    if (!number)
        return;
    buffer_uleb(message, field << 3);
    buffer_uleb(message, MIN_OF(number, INT64_MAX));
}

static void put_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size)
{
    buffer_uleb(message, field << 3 | WIRE_BYTES);
    buffer_uleb(message, size);
    buffer_append(message, bytes, size);
}

/* Leaves the part empty. */
static void put_part(struct buffer *message, unsigned field, struct buffer *part)
{
    put_bytes(message, field, part->items, part->count);
    part->count = 0;
}

static uint64_t string_number(struct writer *writer, const char *text)
{
    return text ? interner_add(&writer->strings, text, strlen(text)) : 0;
}

static void put_value_type(struct writer *writer, unsigned field, const char *type, const char *unit)
{
    CLEANUP(buffer_deinit) struct buffer part = {0};
    put_number(&part, VALUE_TYPE, string_number(writer, type));
    put_number(&part, VALUE_UNIT, string_number(writer, unit));
    put_part(&writer->message, field, &part);
}

static void put_label(struct writer *writer, struct buffer *sample, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    CLEANUP(buffer_deinit) struct buffer label = {0};
    put_number(&label, LABEL_KEY, string_number(writer, key));
    put_number(&label, LABEL_TEXT, string_number(writer, text));
    put_part(sample, SAMPLE_LABEL, &label);
}

static uint64_t value_of(const struct writer *writer, const struct series *series, struct stack_sum sum)
{
    uint64_t weight = weighing_weight(writer->weighing, series, sum.samples, sum.period_sum);
    return writer->is_cpu_time ? weighing_cpu_time(writer->weighing, weight) : weight;
}

static void put_sample(struct writer *writer, const struct call_stacks *stacks, const struct call_stack *stack,
                       struct stack_sum sum)
{
    CLEANUP(buffer_deinit) struct buffer sample = {0};
    CLEANUP(buffer_deinit) struct buffer list = {0};
    for (size_t level = 0; level < stack->depth; level++) {
        struct stack_frame frame = *call_stacks_frame(stacks, stack, level);
        frame.place = call_stack_place(stacks, stack, level);
        size_t place = place_names_add(&writer->places, frame);
        if (place == writer->leaf_samples.count)
            VECTOR_PUSH(&writer->leaf_samples, 0);
        writer->leaf_samples.items[place] += level == 0 ? sum.samples : 0;
        buffer_uleb(&list, place + 1);
    }
    put_part(&sample, SAMPLE_LOCATIONS, &list);
    uint64_t value = value_of(writer, stack->series, sum);
    buffer_uleb(&list, MIN_OF(sum.samples, INT64_MAX));
    buffer_uleb(&list, MIN_OF(value, INT64_MAX));
    put_part(&sample, SAMPLE_VALUES, &list);
    put_label(writer, &sample, "process", stack->process_name);
    put_label(writer, &sample, "thread", stack->thread_name);
    put_part(&writer->message, PROFILE_SAMPLE, &sample);
    writer->total = add_saturating(writer->total, value);
    writer->summary->samples += sum.samples;
    writer->summary->samples_with_callers += stack->depth > 1 ? sum.samples : 0;
}

/* Writes the function when it is first used. */
static uint64_t function_id(struct writer *writer, const struct named_frame *frame)
{
    uint64_t fields[] = {string_number(writer, frame->function), string_number(writer, frame->symbol),
                         string_number(writer, frame->file), frame->declaration_line};
    size_t known = writer->functions.entries.count, id = interner_add(&writer->functions, fields, sizeof fields) + 1;
    if (id <= known)
        return id;
    CLEANUP(buffer_deinit) struct buffer function = {0};
    put_number(&function, FUNCTION_ID, id);
    for (unsigned i = 0; i < COUNT_OF(fields); i++)
        put_number(&function, FUNCTION_NAME + i, fields[i]);
    put_part(&writer->message, PROFILE_FUNCTION, &function);
    return id;
}

static void put_address(struct writer *writer, struct buffer *location, size_t place)
{
    const struct call_stacks *places = &writer->places.places;
    const struct stack_frame *frame = call_stacks_frame(places, call_stacks_at(places, place), 0);
    if (!frame->module || frame->place >> MAPPING_BITS) {
        put_number(location, LOCATION_ADDRESS, frame->place <= INT64_MAX ? frame->place : 0);
        return;
    }
    const struct named_frame *named = place_names_frame(&writer->places, place, 0);
    struct pprof_mapping *mapping = MAP_PUT(&writer->mappings, (uintptr_t)frame->module, 0);
    mapping->last_place = MAX_OF(mapping->last_place, frame->place);
    mapping->has_functions |= *named->symbol != '\0';
    mapping->has_lines |= named->line != 0;
    uint64_t id = (uint64_t)(mapping - writer->mappings.items) + 1;
    put_number(location, LOCATION_MAPPING, id);
    put_number(location, LOCATION_ADDRESS, (id << MAPPING_BITS) + frame->place);
}

static void put_location(struct writer *writer, size_t place)
{
    CLEANUP(buffer_deinit) struct buffer location = {0};
    CLEANUP(buffer_deinit) struct buffer line = {0};
    put_number(&location, LOCATION_ID, place + 1);
    put_address(writer, &location, place);
    for (size_t level = 0; level < place_names_depth(&writer->places, place); level++) {
        const struct named_frame *frame = place_names_frame(&writer->places, place, level);
        put_number(&line, LINE_FUNCTION, function_id(writer, frame));
        put_number(&line, LINE_NUMBER, frame->line);
        put_part(&location, LOCATION_LINE, &line);
    }
    put_part(&writer->message, PROFILE_LOCATION, &location);
    if (place_names_frame(&writer->places, place, 0)->declaration_line)
        writer->summary->samples_with_lines += writer->leaf_samples.items[place];
}

static void put_mapping(struct writer *writer, const struct pprof_mapping *mapping)
{
    const struct module *module = (const struct module *)mapping->module;
    uint64_t id = (uint64_t)(mapping - writer->mappings.items) + 1;
    CLEANUP(buffer_deinit) struct buffer part = {0};
    put_number(&part, MAPPING_ID, id);
    put_number(&part, MAPPING_START, id << MAPPING_BITS);
    put_number(&part, MAPPING_LIMIT, (id << MAPPING_BITS) + (mapping->last_place | (PAGE_BYTES - 1)) + 1);
    put_number(&part, MAPPING_FILE, string_number(writer, module->path));
    put_number(&part, MAPPING_BUILD_ID, string_number(writer, build_id_format(&module->build_id).text));
    put_number(&part, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
    put_number(&part, MAPPING_HAS_FILES, mapping->has_lines);
    put_number(&part, MAPPING_HAS_LINES, mapping->has_lines);
    put_number(&part, MAPPING_HAS_INLINE_FRAMES, mapping->has_lines);
    put_part(&writer->message, PROFILE_MAPPING, &part);
}

/* Readers take the first mapping for the program. */
static void reserve_main_mapping(struct writer *writer, const struct counts *counts)
{
    const struct tally *hottest = NULL;
    VECTOR_EACH(tally, &counts->tallies)
        if ((*tally)->program && (!hottest || (*tally)->samples > hottest->samples ||
                                  ((*tally)->samples == hottest->samples &&
                                   counts_compare_modules(&(*tally)->program, &hottest->program) < 0)))
            hottest = *tally;
    if (hottest)
        MAP_PUT(&writer->mappings, (uintptr_t)hottest->program, 0);
}

struct listed_stack {
    const struct call_stacks *all;
    const struct call_stack *stack;
    struct stack_sum sum;
};

static int compare_names(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

static int compare_frames(const struct stack_frame *a, const struct stack_frame *b)
{
    int order = compare_u64(a->place, b->place);
    if (!order && a->module != b->module)
        order = a->module && b->module ? counts_compare_modules(&a->module, &b->module) : a->module ? 1 : -1;
    order = order ? order : compare_names(a->symbol, b->symbol);
    return order ? order : compare_names(a->path, b->path);
}

static int compare_stacks(const void *left, const void *right)
{
    const struct listed_stack *a = left, *b = right;
    int order = compare_u64(a->stack->depth, b->stack->depth);
    for (size_t level = 0; !order && level < a->stack->depth; level++)
        if (a->stack->frames[level] != b->stack->frames[level])
            order =
                compare_frames(call_stacks_frame(a->all, a->stack, level), call_stacks_frame(b->all, b->stack, level));
    order = order ? order : compare_names(a->stack->process_name, b->stack->process_name);
    order = order ? order : compare_names(a->stack->thread_name, b->stack->thread_name);
    order = order ? order : compare_u64(a->sum.samples, b->sum.samples);
    order = order ? order : compare_u64(a->sum.period_sum, b->sum.period_sum);
    return order ? order : counts_compare_series(&a->stack->series, &b->stack->series);
}

/* Sorted, so that the file does not depend on the order in which the stacks were counted. */
static void put_samples(struct writer *writer, const struct call_stacks *all)
{
    AUTO_VECTOR VECTOR(struct listed_stack) sorted = {0};
    for (size_t i = 0; i < all->sums.count; i++)
        if (weighing_shows(writer->weighing, call_stacks_at(all, i)->series))
            VECTOR_PUSH(&sorted, (struct listed_stack){all, call_stacks_at(all, i), all->sums.items[i]});
    VECTOR_SORT(&sorted, compare_stacks);
    VECTOR_EACH(each, &sorted)
        put_sample(writer, all, each->stack, each->sum);
}

static struct error *put_profile(struct writer *writer, struct module_files *files)
{
    const struct counts *counts = files->conversion->counts;
    string_number(writer, "");
    const char *event = writer->weighing->unit == UNIT_SAMPLES ? NULL : writer->weighing->shown.items[0]->event.name;
    const char *type = writer->is_cpu_time ? "cpu" : event;
    const char *unit = writer->is_cpu_time ? "nanoseconds" : "count";
    put_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_value_type(writer, PROFILE_SAMPLE_TYPE, type && *type ? type : "events", unit);
    put_value_type(writer, PROFILE_PERIOD_TYPE, type && *type ? type : "events", unit);
    put_samples(writer, &counts->call_stacks);
    put_number(&writer->message, PROFILE_PERIOD, writer->total / MAX_OF(writer->summary->samples, 1));
    put_number(&writer->message, PROFILE_DURATION, counts->duration);

    TRY(place_names_resolve(&writer->places, files));
    reserve_main_mapping(writer, counts);
    for (size_t place = 0; place < writer->leaf_samples.count; place++)
        put_location(writer, place);
    VECTOR_EACH(mapping, &writer->mappings)
        put_mapping(writer, mapping);
    VECTOR_EACH(string, &writer->strings.entries)
        put_bytes(&writer->message, PROFILE_STRING, string->bytes, string->size);
    writer->summary->functions = writer->functions.entries.count;
    return NULL;
}

static struct error *append_gzipped(struct buffer *bytes, const struct buffer *content)
{
    if (content->count > INT32_MAX)
        return error_detail(error_new("the profile passes the 2 GiB that pprof's format can hold"),
                            "Convert fewer inputs at once.");
    z_stream stream = {.next_in = content->items, .avail_in = (uInt)content->count};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        memory_exhausted();
    stream.avail_out = (uInt)deflateBound(&stream, content->count);
    VECTOR_RESERVE(bytes, stream.avail_out);
    stream.next_out = bytes->items + bytes->count;
    int status = deflate(&stream, Z_FINISH);
    bytes->count += stream.total_out;
    deflateEnd(&stream);
    return status == Z_STREAM_END ? NULL : error_new("cannot compress the profile: zlib's error %d", status);
}

struct error *pprof_write(struct module_files *files, const struct weighing *weighing, struct buffer *bytes,
                          struct pprof_summary *summary)
{
    *summary = (struct pprof_summary){0};
    struct writer writer = {
        .summary = summary, .weighing = weighing, .is_cpu_time = weighing_cpu_time(weighing, UINT64_MAX) > 0};
    struct error *error = put_profile(&writer, files);
    if (!error)
        error = append_gzipped(bytes, &writer.message);
    buffer_deinit(&writer.message);
    place_names_deinit(&writer.places);
    interner_deinit(&writer.strings);
    interner_deinit(&writer.functions);
    MAP_DEINIT(&writer.mappings);
    u64_vector_deinit(&writer.leaf_samples);
    return error;
}
