#include "emit/profile/llvm_extbinary.h"

#include "base/cursor.h"
#include "emit/profile/facts_word.h"
#include "emit/profile/llvm_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

/* Limits on what a small file can make the reader allocate or repeat. */
enum {
    MOST_SECTIONS = 64,
    MOST_UNPACKED_BYTES = 1 << 30, /* of all sections together */
    MOST_ZLIB_RATIO = 1032,
};

enum {
    SUMMARY_FIGURES = 5,
    CUTOFF_FIGURES = 3,
};

struct listed_context {
    size_t first_frame, frame_count;
    struct function_profile *function; /* NULL until it has a body */
};

struct extbinary_reader {
    struct profile *profile;
    string_list names;
    VECTOR(struct context_frame) frames;
    VECTOR(struct listed_context) contexts;
    uint64_t unpacked_bytes;
    bool has_functions, lists_vtables;
};

static uint64_t take_up_to(struct cursor *cursor, uint64_t most)
{
    uint64_t value = cursor_uleb(cursor);
    if (value <= most)
        return value;
    cursor_fail(cursor);
    return 0;
}

/* Each item takes at least a byte. */
static uint64_t take_item_count(struct cursor *cursor)
{
    return take_up_to(cursor, cursor_left(cursor));
}

static const char *take_name(const struct extbinary_reader *reader, struct cursor *cursor)
{
    uint64_t number = cursor_uleb(cursor);
    if (number < reader->names.count)
        return reader->names.items[number];
    cursor_fail(cursor);
    return "";
}

static struct location take_location(struct cursor *cursor)
{
    uint32_t offset = (uint32_t)take_up_to(cursor, LLVM_MOST_LINE_OFFSET);
    return (struct location){.offset = offset, .discriminator = (uint32_t)take_up_to(cursor, UINT32_MAX)};
}

/* Reads a name's number, or a context's. NULL if that fails, or if the function is new and not to be added. */
static struct function_profile *take_function(struct extbinary_reader *reader, struct cursor *cursor, bool add)
{
    if (reader->profile->contexts != CONTEXTS_FLAT) {
        const char *name = take_name(reader, cursor);
        return add ? profile_function(reader->profile, name) : profile_find(reader->profile, name);
    }
    uint64_t number = cursor_uleb(cursor);
    if (number >= reader->contexts.count) {
        cursor_fail(cursor);
        return NULL;
    }
    struct listed_context *context = &reader->contexts.items[number];
    const struct context_frame *frames = reader->frames.items + context->first_frame;
    size_t callers = context->frame_count - 1;
    if (add && !context->function)
        context->function = profile_context(reader->profile, frames, callers, frames[callers].name);
    return context->function;
}

static void take_and_add(struct cursor *cursor, uint64_t *sum)
{
    *sum = add_saturating(*sum, cursor_uleb(cursor));
}

static void skip_vtables(struct extbinary_reader *reader, struct cursor *cursor)
{
    for (uint64_t places = take_item_count(cursor); places && !cursor->failed; places--) {
        take_location(cursor);
        for (uint64_t vtables = take_item_count(cursor); vtables && !cursor->failed; vtables--) {
            take_name(reader, cursor);
            cursor_uleb(cursor);
            reader->profile->had_vtable_counts = true;
        }
    }
}

static void read_body(struct extbinary_reader *reader, struct cursor *cursor, struct function_profile *function,
                      size_t depth)
{
    take_and_add(cursor, &function->total);
    for (uint64_t lines = take_item_count(cursor); lines && !cursor->failed; lines--) {
        struct profile_line *line = profile_append_line(function, take_location(cursor));
        take_and_add(cursor, &line->count);
        for (uint64_t targets = take_up_to(cursor, LLVM_MOST_TARGETS); targets && !cursor->failed; targets--) {
            struct call_target *target = profile_target(reader->profile, line, take_name(reader, cursor));
            take_and_add(cursor, &target->count);
            if (line->targets.count > LLVM_MOST_TARGETS)
                cursor_fail(cursor);
        }
    }
    uint64_t calls = depth < PROFILE_MOST_INLINE_DEPTH ? take_item_count(cursor) : take_up_to(cursor, 0);
    for (; calls && !cursor->failed; calls--) {
        struct location at = take_location(cursor);
        const char *name = take_name(reader, cursor);
        read_body(reader, cursor, profile_append_inlined(reader->profile, function, at, name), depth + 1);
    }
    if (reader->lists_vtables)
        skip_vtables(reader, cursor);
}

static struct error *read_functions(struct extbinary_reader *reader, struct cursor *cursor)
{
    reader->has_functions = true;
    while (cursor_left(cursor)) {
        uint64_t head = cursor_uleb(cursor);
        struct function_profile *function = take_function(reader, cursor, true);
        if (!function)
            break;
        function->head = add_saturating(function->head, head);
        read_body(reader, cursor, function, 0);
    }
    if (!profile_sort(reader->profile, LLVM_MOST_TARGETS))
        cursor_fail(cursor);
    return cursor_check(cursor, "the section of functions");
}

static struct error *read_contexts(struct extbinary_reader *reader, struct cursor *cursor)
{
    reader->contexts.count = reader->frames.count = 0;
    for (uint64_t left = cursor_left(cursor) ? take_item_count(cursor) : 0; left && !cursor->failed; left--) {
        struct listed_context context = {.first_frame = reader->frames.count, .frame_count = take_item_count(cursor)};
        if (!context.frame_count)
            cursor_fail(cursor);
        for (size_t i = 0; i < context.frame_count && !cursor->failed; i++) {
            const char *name = take_name(reader, cursor);
            VECTOR_PUSH(&reader->frames, (struct context_frame){name, take_location(cursor)});
        }
        VECTOR_PUSH(&reader->contexts, context);
    }
    return cursor_check(cursor, "the table of contexts");
}

/* What is said of a function without a body, which is NULL, is skipped. */
static void read_function_metadata(struct extbinary_reader *reader, struct cursor *cursor, uint32_t flags,
                                   struct function_profile *function, size_t depth)
{
    uint64_t checksum = flags & EXTBINARY_METADATA_PROBES ? cursor_uleb(cursor) : 0;
    uint64_t attributes = flags & EXTBINARY_METADATA_ATTRIBUTES ? take_up_to(cursor, UINT32_MAX) : 0;
    if (function) {
        function->checksum = checksum;
        function->attributes = (uint32_t)attributes;
    }
    if (reader->profile->contexts == CONTEXTS_FLAT)
        return;
    uint64_t calls = depth < PROFILE_MOST_INLINE_DEPTH ? take_item_count(cursor) : take_up_to(cursor, 0);
    for (; calls && !cursor->failed; calls--) {
        struct location at = take_location(cursor);
        const char *name = take_name(reader, cursor);
        struct function_profile *callee = function ? profile_inlined(reader->profile, function, at, name) : NULL;
        read_function_metadata(reader, cursor, flags, callee, depth + 1);
    }
}

static struct error *read_metadata(struct extbinary_reader *reader, struct cursor *cursor, uint32_t flags)
{
    while (cursor_left(cursor))
        read_function_metadata(reader, cursor, flags, take_function(reader, cursor, false), 0);
    return cursor_check(cursor, "the section of checksums and attributes");
}

static struct error *read_names(struct extbinary_reader *reader, struct cursor *cursor, uint32_t flags)
{
    bool is_md5 = flags & (EXTBINARY_NAMES_MD5 | EXTBINARY_NAMES_FIXED_MD5);
    if (reader->names.count && is_md5 != reader->profile->has_md5_names)
        return error_new("one table of names has MD5 hashes, and another has not");
    reader->profile->has_md5_names = is_md5;
    reader->profile->has_uniq_names |= (flags & EXTBINARY_NAMES_UNIQUE) != 0;
    reader->names.count = 0;
    for (uint64_t left = take_item_count(cursor); left && !cursor->failed; left--) {
        char decimal[24];
        const char *name = decimal;
        if (is_md5)
            snprintf(decimal, sizeof decimal, "%" PRIu64,
                     flags & EXTBINARY_NAMES_FIXED_MD5 ? cursor_u64(cursor) : cursor_uleb(cursor));
        else
            name = cursor_string(cursor);
        VECTOR_PUSH(&reader->names, interner_string(&reader->profile->names, name));
    }
    return cursor_check(cursor, "the table of names");
}

static struct error *read_symbols(struct profile *profile, struct cursor *cursor)
{
    while (cursor_left(cursor)) {
        const char *name = cursor_string(cursor);
        if (*name)
            VECTOR_PUSH(&profile->symbols, interner_string(&profile->names, name));
    }
    return cursor_check(cursor, "the symbol list");
}

/* Replaces the cursor by one over *plain, which the caller frees. */
static struct error *unpack(struct extbinary_reader *reader, struct cursor *cursor, uint8_t **plain)
{
    uint64_t plain_size = cursor_uleb(cursor);
    uint64_t packed_size = cursor_uleb(cursor);
    const uint8_t *packed = cursor_take(cursor, packed_size);
    TRY(cursor_check(cursor, "a compressed section"));
    reader->unpacked_bytes = add_saturating(reader->unpacked_bytes, plain_size);
    if (reader->unpacked_bytes > MOST_UNPACKED_BYTES || plain_size > packed_size * MOST_ZLIB_RATIO)
        return error_new("a compressed section claims too large a size, %" PRIu64 " bytes", plain_size);
    *plain = memory_zeroed(plain_size + 1, 1);
    uLongf size = plain_size;
    if (uncompress(*plain, &size, packed, packed_size) != Z_OK || size != plain_size)
        return error_new("a compressed section is damaged");
    *cursor = cursor_over(*plain, size);
    return NULL;
}

static struct error *read_section(struct extbinary_reader *reader, struct byte_span file,
                                  const struct extbinary_section *section)
{
    struct cursor whole = cursor_over(file.bytes, file.size);
    cursor_seek(&whole, section->offset);
    struct cursor cursor = cursor_slice(&whole, section->size);
    TRY(cursor_check(&whole, "a section"));
    AUTO_FREE uint8_t *plain = NULL;
    if (section->size && section->common_flags & EXTBINARY_COMPRESSED)
        TRY(unpack(reader, &cursor, &plain));
    switch (section->type) {
    case EXTBINARY_SUMMARY: /* Its figures follow from the functions. */
        reader->lists_vtables = section->own_flags & EXTBINARY_SUMMARY_VTABLES;
        return NULL;
    case EXTBINARY_NAMES:
        return read_names(reader, &cursor, section->own_flags);
    case EXTBINARY_FUNCTIONS:
        return read_functions(reader, &cursor);
    case EXTBINARY_CONTEXTS:
        return read_contexts(reader, &cursor);
    case EXTBINARY_METADATA:
        return read_metadata(reader, &cursor, section->own_flags);
    case EXTBINARY_SYMBOLS:
        return read_symbols(reader->profile, &cursor);
    case EXTBINARY_SOURCE_MARKS:
        reader->profile->source_marks.count = 0;
        buffer_append(&reader->profile->source_marks, cursor.bytes + cursor.position, cursor_left(&cursor));
        return NULL;
    case EXTBINARY_PROGRAM_MARKS:
        buffer_append(&reader->profile->program_marks, cursor.bytes + cursor.position, cursor_left(&cursor));
        return NULL;
    case EXTBINARY_FACTS:
        reader->profile->facts = facts_from_word(cursor_u32(&cursor));
        return cursor_check(&cursor, "the section of facts");
    default: /* The offsets follow from the functions, and the format lets readers skip new types. */
        return NULL;
    }
}

static void read_kind(struct profile *profile, const struct extbinary_section *section)
{
    uint32_t summary = section->type == EXTBINARY_SUMMARY ? section->own_flags : 0;
    if (summary & EXTBINARY_SUMMARY_CONTEXTS)
        profile->contexts = CONTEXTS_FLAT;
    else if (summary & EXTBINARY_SUMMARY_PRE_INLINED)
        profile->contexts = CONTEXTS_PREINLINED;
    if (summary & EXTBINARY_SUMMARY_PARTIAL)
        profile->is_partial = true;
    if (summary & EXTBINARY_SUMMARY_FLOW_SENSITIVE && profile->kind == PROFILE_LINES)
        profile->kind = PROFILE_FLOW_SENSITIVE;
    if (section->type == EXTBINARY_METADATA && section->own_flags & EXTBINARY_METADATA_PROBES) {
        profile->has_flow_sensitive_probes = profile_is_flow_sensitive(profile);
        profile->kind = PROFILE_PROBES;
    }
}

static struct error *read_table(struct byte_span file, struct extbinary_section *table, size_t *count)
{
    struct cursor cursor = cursor_over(file.bytes, file.size);
    if (cursor_uleb(&cursor) != EXTBINARY_MAGIC)
        return error_detail(error_new("LLVM's compact binary profile format is not supported"),
                            "Convert it with LLVM 16 or older: llvm-profdata merge --sample --extbinary -o NEW OLD");
    uint64_t version = cursor_uleb(&cursor);
    uint64_t sections = cursor_u64(&cursor);
    if (!cursor.failed && version != EXTBINARY_VERSION)
        return error_new("extbinary version %" PRIu64 " is not supported, only %d", version, EXTBINARY_VERSION);
    const void *entries = cursor_take_array(&cursor, sections <= MOST_SECTIONS ? sections : UINT64_MAX, sizeof *table);
    if (entries) {
        *count = sections;
        memcpy(table, entries, sections * sizeof *table);
    }
    return cursor_check(&cursor, "the table of sections");
}

/* The older format has no table: a summary, the names and the functions follow each other. */
static struct error *read_raw_binary(struct extbinary_reader *reader, struct cursor *cursor)
{
    if (cursor_uleb(cursor) != EXTBINARY_VERSION)
        cursor_fail(cursor);
    for (int i = 0; i < SUMMARY_FIGURES; i++)
        cursor_uleb(cursor);
    for (uint64_t left = CUTOFF_FIGURES * take_item_count(cursor); left && !cursor->failed; left--)
        cursor_uleb(cursor);
    TRY(read_names(reader, cursor, 0));
    return read_functions(reader, cursor);
}

struct error *llvm_extbinary_read(struct byte_span file, struct profile *profile)
{
    struct extbinary_section table[MOST_SECTIONS];
    size_t count = 0;
    struct cursor cursor = cursor_over(file.bytes, file.size);
    bool is_raw = cursor_uleb(&cursor) == RAW_BINARY_MAGIC;
    if (!is_raw)
        TRY(read_table(file, table, &count));
    for (size_t i = 0; i < count; i++)
        read_kind(profile, &table[i]);

    struct extbinary_reader reader = {.profile = profile};
    struct error *error = is_raw ? read_raw_binary(&reader, &cursor) : NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = read_section(&reader, file, &table[i]);
    if (!error && !reader.has_functions)
        error = error_new("the section of functions is missing");
    VECTOR_DEINIT(&reader.names);
    VECTOR_DEINIT(&reader.frames);
    VECTOR_DEINIT(&reader.contexts);
    return error_detail(error, "The profile is damaged or was cut short. Make or copy it again.");
}

bool llvm_extbinary_detect(struct byte_span start)
{
    struct cursor cursor = cursor_over(start.bytes, start.size);
    return cursor_uleb(&cursor) >> 8 == EXTBINARY_MAGIC >> 8;
}
