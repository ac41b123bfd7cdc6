#include "emit/profile/llvm_extbinary.h"

#include "base/md5.h"
#include "base/text.h"
#include "emit/profile/facts_word.h"
#include "emit/profile/llvm_order.h"
#include "profile/homes.h"
#include "profile/summary.h"

#include <string.h>
#include <zlib.h>

struct function_place {
    uint64_t address, unused_key, context_number, offset;
};

struct extbinary_writer {
    const struct profile *profile;
    const struct profile_file_options *options;
    struct buffer *bytes;
    string_list names;
    number_map numbers;      /* names are interned, so an address identifies one */
    function_list functions; /* hottest first */
    function_list contexts;  /* the same in the order of their frames; empty unless contexts are flat */
    MAP(struct function_place) places;
    target_list targets;
};

static void collect_name(struct extbinary_writer *writer, const char *name)
{
    MAP_PUT(&writer->numbers, (uintptr_t)name, 0);
    if (writer->numbers.count > writer->names.count)
        VECTOR_PUSH(&writer->names, name);
}

static void collect_names(struct extbinary_writer *writer, const struct function_profile *function)
{
    collect_name(writer, function->name);
    for (size_t i = 0; i < function->caller_count; i++)
        collect_name(writer, function->callers[i].name);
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

static struct function_place *place_of(struct extbinary_writer *writer, const struct function_profile *function)
{
    return MAP_PUT(&writer->places, (uintptr_t)function, 0);
}

static void put_identity(struct extbinary_writer *writer, const struct function_profile *function, bool is_inlined)
{
    if (writer->profile->contexts == CONTEXTS_FLAT && !is_inlined)
        buffer_uleb(writer->bytes, place_of(writer, function)->context_number);
    else
        put_name(writer, function->name);
}

static void put_location(struct buffer *bytes, struct location at)
{
    buffer_uleb(bytes, at.offset);
    buffer_uleb(bytes, at.discriminator);
}

static void put_body(struct extbinary_writer *writer, const struct function_profile *function)
{
    struct buffer *bytes = writer->bytes;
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
        put_name(writer, call->callee->name);
        put_body(writer, call->callee);
    }
}

static uint32_t summary_flags(const struct extbinary_writer *writer)
{
    const struct profile *profile = writer->profile;
    uint32_t flags = profile_is_flow_sensitive(profile) ? EXTBINARY_SUMMARY_FLOW_SENSITIVE : 0;
    if (profile->is_partial || writer->options->partial)
        flags |= EXTBINARY_SUMMARY_PARTIAL;
    if (profile->contexts == CONTEXTS_FLAT)
        flags |= EXTBINARY_SUMMARY_CONTEXTS;
    if (profile->contexts == CONTEXTS_PREINLINED)
        flags |= EXTBINARY_SUMMARY_PRE_INLINED;
    /* Flat contexts may have been through a pre-inliner too. */
    VECTOR_EACH(context, &writer->contexts)
        if ((*context)->attributes & ATTRIBUTE_SHOULD_BE_INLINED)
            flags |= EXTBINARY_SUMMARY_PRE_INLINED;
    return flags;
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
    return summary_flags(writer);
}

static uint32_t put_names(struct extbinary_writer *writer)
{
    VECTOR_EACH(function, &writer->functions)
        collect_names(writer, *function);
    VECTOR_SORT(&writer->names, text_compare_at);
    uint32_t flags = writer->profile->has_uniq_names ? EXTBINARY_NAMES_UNIQUE : 0;
    if (writer->profile->has_md5_names || writer->options->md5)
        flags |= EXTBINARY_NAMES_MD5 | EXTBINARY_NAMES_FIXED_MD5;
    buffer_uleb(writer->bytes, writer->names.count);
    for (size_t i = 0; i < writer->names.count; i++) {
        const char *name = writer->names.items[i];
        MAP_PUT(&writer->numbers, (uintptr_t)name, 0)->number = i;
        if (writer->profile->has_md5_names)
            buffer_u64(writer->bytes, strtoull(name, NULL, 10));
        else if (writer->options->md5)
            buffer_u64(writer->bytes, md5_low_64(name, strlen(name)));
        else
            buffer_string(writer->bytes, name);
        /* Without the flag, the compiler cuts this suffix from its own names and then finds no profile for them. */
        if (strstr(name, ".__uniq."))
            flags |= EXTBINARY_NAMES_UNIQUE;
    }
    return flags;
}

static uint32_t put_contexts(struct extbinary_writer *writer)
{
    buffer_uleb(writer->bytes, writer->contexts.count);
    for (size_t number = 0; number < writer->contexts.count; number++) {
        const struct function_profile *function = writer->contexts.items[number];
        place_of(writer, function)->context_number = number;
        buffer_uleb(writer->bytes, function->caller_count + 1);
        for (size_t i = 0; i < function->caller_count; i++) {
            put_name(writer, function->callers[i].name);
            put_location(writer->bytes, function->callers[i].at);
        }
        put_name(writer, function->name);
        put_location(writer->bytes, (struct location){0});
    }
    return 0;
}

static uint32_t put_functions(struct extbinary_writer *writer)
{
    size_t start = writer->bytes->count;
    VECTOR_EACH(function, &writer->functions) {
        place_of(writer, *function)->offset = writer->bytes->count - start;
        buffer_uleb(writer->bytes, (*function)->head);
        put_identity(writer, *function, false);
        put_body(writer, *function);
    }
    return 0;
}

static uint32_t put_symbols(struct extbinary_writer *writer)
{
    AUTO_VECTOR string_list sorted = home_safe_symbols(writer->profile);
    VECTOR_SORT(&sorted, text_compare_at);
    for (size_t i = 0; i < sorted.count; i++)
        if (!i || strcmp(sorted.items[i - 1], sorted.items[i]) != 0)
            buffer_string(writer->bytes, sorted.items[i]);
    return 0;
}

static uint32_t put_offsets(struct extbinary_writer *writer)
{
    /* The compiler loads a context's callees by reading on from it. */
    bool is_flat = writer->profile->contexts == CONTEXTS_FLAT;
    const function_list *functions = is_flat ? &writer->contexts : &writer->functions;
    buffer_uleb(writer->bytes, functions->count);
    VECTOR_EACH(function, functions) {
        put_identity(writer, *function, false);
        buffer_uleb(writer->bytes, place_of(writer, *function)->offset);
    }
    return is_flat ? EXTBINARY_OFFSETS_ORDERED : 0;
}

static void put_function_metadata(struct extbinary_writer *writer, const struct function_profile *function,
                                  uint32_t flags, bool is_inlined)
{
    put_identity(writer, function, is_inlined);
    if (flags & EXTBINARY_METADATA_PROBES)
        buffer_uleb(writer->bytes, function->checksum);
    if (flags & EXTBINARY_METADATA_ATTRIBUTES)
        buffer_uleb(writer->bytes, function->attributes);
    if (writer->profile->contexts == CONTEXTS_FLAT)
        return;
    buffer_uleb(writer->bytes, function->inlined.count);
    VECTOR_EACH(call, &function->inlined) {
        put_location(writer->bytes, call->at);
        put_function_metadata(writer, call->callee, flags, true);
    }
}

static bool has_copy_in_base(const struct function_profile *function)
{
    VECTOR_EACH(call, &function->inlined)
        if (call->callee->attributes & ATTRIBUTE_ALSO_IN_BASE || has_copy_in_base(call->callee))
            return true;
    return false;
}

static uint32_t put_metadata(struct extbinary_writer *writer)
{
    uint32_t flags = writer->profile->kind == PROFILE_PROBES ? EXTBINARY_METADATA_PROBES : 0;
    /* The summary leaves such copies out. Without their mark, the next one would count them twice. */
    bool has_attributes = writer->profile->contexts != CONTEXTS_NONE;
    for (size_t i = 0; !has_attributes && i < writer->functions.count; i++)
        has_attributes = has_copy_in_base(writer->functions.items[i]);
    if (has_attributes)
        flags |= EXTBINARY_METADATA_ATTRIBUTES;
    for (size_t i = 0; flags && i < writer->functions.count; i++)
        put_function_metadata(writer, writer->functions.items[i], flags, false);
    return flags;
}

static uint32_t put_source_marks(struct extbinary_writer *writer)
{
    buffer_append(writer->bytes, writer->profile->source_marks.items, writer->profile->source_marks.count);
    return 0;
}

static uint32_t put_program_marks(struct extbinary_writer *writer)
{
    buffer_append(writer->bytes, writer->profile->program_marks.items, writer->profile->program_marks.count);
    return 0;
}

static uint32_t put_facts(struct extbinary_writer *writer)
{
    buffer_u32(writer->bytes, facts_to_word(writer->profile->facts));
    return 0;
}

/* Marks spell out names, which MD5 is to hide. Without our own sections the bytes are LLVM's. */
static bool has_section(const struct extbinary_writer *writer, enum extbinary_section_type type)
{
    if (type == EXTBINARY_SOURCE_MARKS)
        return writer->profile->source_marks.count && !writer->options->md5;
    if (type == EXTBINARY_PROGRAM_MARKS)
        return writer->profile->program_marks.count && !writer->options->md5;
    return type != EXTBINARY_FACTS || writer->profile->facts.samples;
}

/* In file order. Readers follow the table, and need the offsets before the functions. */
static const struct {
    enum extbinary_section_type type;
    size_t place_in_table;
    uint32_t (*put)(struct extbinary_writer *writer);
} layout[] = {
    {EXTBINARY_SUMMARY, 0, put_summary},
    {EXTBINARY_NAMES, 1, put_names},
    {EXTBINARY_CONTEXTS, 2, put_contexts},
    {EXTBINARY_FUNCTIONS, 4, put_functions},
    {EXTBINARY_SYMBOLS, 5, put_symbols},
    {EXTBINARY_OFFSETS, 3, put_offsets},
    {EXTBINARY_METADATA, 6, put_metadata},
    {EXTBINARY_FACTS, 7, put_facts},
    {EXTBINARY_PROGRAM_MARKS, 8, put_program_marks},
    {EXTBINARY_SOURCE_MARKS, 9, put_source_marks},
};

/* Packs the section that runs from `start` to the end. An empty one stays empty. */
static void compress_section(struct buffer *bytes, size_t start)
{
    size_t plain_size = bytes->count - start;
    if (!plain_size)
        return;
    uLongf packed_size = compressBound(plain_size);
    AUTO_FREE uint8_t *packed = memory_zeroed(packed_size, 1);
    if (compress2(packed, &packed_size, bytes->items + start, plain_size, Z_BEST_COMPRESSION) != Z_OK)
        memory_exhausted(); /* With that much room, nothing else can fail. */
    bytes->count = start;
    buffer_uleb(bytes, plain_size);
    buffer_uleb(bytes, packed_size);
    buffer_append(bytes, packed, packed_size);
}

void llvm_extbinary_write(const struct profile *profile, const struct profile_file_options *options,
                          struct buffer *bytes)
{
    struct extbinary_writer writer = {.profile = profile, .options = options, .bytes = bytes};
    llvm_order_functions(profile, &writer.functions);
    if (profile->contexts == CONTEXTS_FLAT)
        llvm_order_contexts(profile, &writer.contexts);

    struct extbinary_section table[COUNT_OF(layout)];
    size_t sections = 0;
    for (size_t i = 0; i < COUNT_OF(layout); i++)
        sections += has_section(&writer, layout[i].type);
    size_t file_start = bytes->count;
    buffer_uleb(bytes, EXTBINARY_MAGIC);
    buffer_uleb(bytes, EXTBINARY_VERSION);
    buffer_u64(bytes, sections);
    size_t table_start = bytes->count;
    buffer_zeros(bytes, sections * sizeof *table);
    for (size_t i = 0, left_out = 0; i < COUNT_OF(layout); i++) {
        if (!has_section(&writer, layout[i].type)) {
            left_out++;
            continue;
        }
        size_t start = bytes->count;
        uint32_t flags = layout[i].put(&writer);
        if (options->compress)
            compress_section(bytes, start);
        table[layout[i].place_in_table - left_out] =
            (struct extbinary_section){.type = layout[i].type,
                                       .common_flags = options->compress ? EXTBINARY_COMPRESSED : 0,
                                       .own_flags = flags,
                                       .offset = start - file_start,
                                       .size = bytes->count - start};
    }
    memcpy(bytes->items + table_start, table, sections * sizeof *table);

    VECTOR_DEINIT(&writer.names);
    MAP_DEINIT(&writer.numbers);
    VECTOR_DEINIT(&writer.functions);
    VECTOR_DEINIT(&writer.contexts);
    MAP_DEINIT(&writer.places);
    VECTOR_DEINIT(&writer.targets);
}
