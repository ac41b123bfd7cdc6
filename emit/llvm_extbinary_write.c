#include "emit/llvm_extbinary.h"

#include "convert/summary.h"
#include "emit/llvm_order.h"

#include <string.h>

/* Names are interned, so an address identifies one. */
struct name_number {
    uint64_t address, unused_key, number;
};

struct extbinary_writer {
    const struct profile *profile;
    struct buffer *bytes;
    string_list names;
    MAP(struct name_number) numbers;
    function_list functions;
    u64_vector offsets; /* of each function in its section */
    target_list targets;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void collect_name(struct extbinary_writer *writer, const char *name)
{
    MAP_PUT(&writer->numbers, (uintptr_t)name, 0);
    if (writer->numbers.count > writer->names.count)
        VECTOR_PUSH(&writer->names, name);
}

static void collect_names(struct extbinary_writer *writer, const struct function_profile *function)
{
    collect_name(writer, function->name);
    VECTOR_EACH(line, &function->lines)
        VECTOR_EACH(target, &line->targets)
            collect_name(writer, target->name);
    VECTOR_EACH(call, &function->inlined)
        collect_names(writer, call->callee);
}

static void put_name(struct extbinary_writer *writer, const char *name)
{
    buffer_uleb(writer->bytes, MAP_PUT(&writer->numbers, (uintptr_t)name, 0)->number);
}

static void put_location(struct buffer *bytes, struct location at)
{
    buffer_uleb(bytes, at.offset);
    buffer_uleb(bytes, at.discriminator);
}

static void put_body(struct extbinary_writer *writer, const struct function_profile *function)
{
    struct buffer *bytes = writer->bytes;
    put_name(writer, function->name);
    buffer_uleb(bytes, function->total);
    buffer_uleb(bytes, function->lines.count);
    VECTOR_EACH(line, &function->lines) {
        put_location(bytes, line->at);
        buffer_uleb(bytes, line->count);
        buffer_uleb(bytes, line->targets.count);
        llvm_order_targets(line, &writer->targets);
        VECTOR_EACH(target, &writer->targets) {
            put_name(writer, target->name);
            buffer_uleb(bytes, target->count);
        }
    }
    buffer_uleb(bytes, function->inlined.count);
    VECTOR_EACH(call, &function->inlined) {
        put_location(bytes, call->at);
        put_body(writer, call->callee);
    }
}

/* Each section's writer returns that section's own flags. */
static uint32_t put_summary(struct extbinary_writer *writer)
{
    struct summary summary = summary_of(writer->profile);
    const uint64_t fields[] = {summary.total,  summary.most_count, summary.most_head,
                               summary.counts, summary.functions,  SUMMARY_CUTOFFS};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_uleb(writer->bytes, fields[i]);
    for (size_t i = 0; i < SUMMARY_CUTOFFS; i++) {
        buffer_uleb(writer->bytes, summary.cutoffs[i].millionths);
        buffer_uleb(writer->bytes, summary.cutoffs[i].least_count);
        buffer_uleb(writer->bytes, summary.cutoffs[i].counts);
    }
    return writer->profile->kind == PROFILE_FLOW_SENSITIVE ? EXTBINARY_SUMMARY_FLOW_SENSITIVE : 0;
}

static uint32_t put_names(struct extbinary_writer *writer)
{
    VECTOR_EACH(function, &writer->functions)
        collect_names(writer, *function);
    VECTOR_SORT(&writer->names, compare_names);
    uint32_t flags = 0;
    buffer_uleb(writer->bytes, writer->names.count);
    for (size_t i = 0; i < writer->names.count; i++) {
        const char *name = writer->names.items[i];
        MAP_PUT(&writer->numbers, (uintptr_t)name, 0)->number = i;
        buffer_string(writer->bytes, name);
        /* Without the flag, the compiler cuts this suffix from its own names and then finds no profile for them. */
        if (strstr(name, ".__uniq."))
            flags = EXTBINARY_NAMES_UNIQUE;
    }
    return flags;
}

static uint32_t put_contexts(struct extbinary_writer *writer)
{
    buffer_uleb(writer->bytes, 0);
    return 0;
}

static uint32_t put_functions(struct extbinary_writer *writer)
{
    size_t start = writer->bytes->count;
    VECTOR_EACH(function, &writer->functions) {
        VECTOR_PUSH(&writer->offsets, writer->bytes->count - start);
        buffer_uleb(writer->bytes, (*function)->head);
        put_body(writer, *function);
    }
    return 0;
}

static uint32_t put_symbols(struct extbinary_writer *writer)
{
    string_list sorted = {0};
    VECTOR_EACH(name, &writer->profile->symbols)
        VECTOR_PUSH(&sorted, *name);
    VECTOR_SORT(&sorted, compare_names);
    for (size_t i = 0; i < sorted.count; i++)
        if (!i || strcmp(sorted.items[i - 1], sorted.items[i]) != 0)
            buffer_string(writer->bytes, sorted.items[i]);
    VECTOR_DEINIT(&sorted);
    return 0;
}

static uint32_t put_offsets(struct extbinary_writer *writer)
{
    buffer_uleb(writer->bytes, writer->offsets.count);
    for (size_t i = 0; i < writer->offsets.count; i++) {
        put_name(writer, writer->functions.items[i]->name);
        buffer_uleb(writer->bytes, writer->offsets.items[i]);
    }
    return 0;
}

/* In file order. Readers follow the table, and need the offsets before the functions. */
static const struct {
    enum extbinary_section_type type;
    size_t place_in_table;
    uint32_t (*put)(struct extbinary_writer *writer); /* NULL for an empty section */
} layout[] = {
    {EXTBINARY_SUMMARY, 0, put_summary},     {EXTBINARY_NAMES, 1, put_names},     {EXTBINARY_CONTEXTS, 2, put_contexts},
    {EXTBINARY_FUNCTIONS, 4, put_functions}, {EXTBINARY_SYMBOLS, 5, put_symbols}, {EXTBINARY_OFFSETS, 3, put_offsets},
    {EXTBINARY_METADATA, 6, NULL},
};

void llvm_extbinary_write(const struct profile *profile, struct buffer *bytes)
{
    struct extbinary_writer writer = {.profile = profile, .bytes = bytes};
    llvm_order_functions(profile, &writer.functions);

    struct extbinary_section table[COUNT_OF(layout)];
    size_t file_start = bytes->count;
    buffer_uleb(bytes, EXTBINARY_MAGIC);
    buffer_uleb(bytes, EXTBINARY_VERSION);
    buffer_u64(bytes, COUNT_OF(table));
    size_t table_start = bytes->count;
    buffer_zeros(bytes, sizeof table);
    for (size_t i = 0; i < COUNT_OF(layout); i++) {
        size_t start = bytes->count;
        uint32_t flags = layout[i].put ? layout[i].put(&writer) : 0;
        table[layout[i].place_in_table] = (struct extbinary_section){
            .type = layout[i].type, .own_flags = flags, .offset = start - file_start, .size = bytes->count - start};
    }
    memcpy(bytes->items + table_start, table, sizeof table);

    VECTOR_DEINIT(&writer.names);
    MAP_DEINIT(&writer.numbers);
    VECTOR_DEINIT(&writer.functions);
    VECTOR_DEINIT(&writer.offsets);
    VECTOR_DEINIT(&writer.targets);
}
