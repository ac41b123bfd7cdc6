#include "base/cursor.h"
#include "base/text.h"
#include "emit/profile/facts_word.h"
#include "emit/profile/gcc_afdo.h"

enum {
    WORD = 4,
    SUMMARY_FIGURES = 5,
    CUTOFF_BYTES = 20,
    FIRST_LETTERED_VERSION = 1 << 24, /* as "407*": in .gcda files, and from create_gcov by default */
};

struct named_function {
    const char *name, *file;
};

struct reader {
    struct cursor cursor;
    struct profile *profile;
    string_list files;
    VECTOR(struct named_function) names;
    bool counts_words; /* in the lengths of strings */
};

bool gcc_afdo_detect(struct byte_span start)
{
    struct cursor cursor = cursor_over(start.bytes, start.size);
    uint32_t magic = cursor_u32(&cursor), version = cursor_u32(&cursor);
    if (version < FIRST_LETTERED_VERSION)
        return magic == GCOV_MAGIC && !cursor.failed;
    cursor_u32(&cursor);
    return magic == GCOV_MAGIC && cursor_u32(&cursor) == GCOV_TAG_NAMES;
}

static const char *read_string(struct reader *reader)
{
    uint64_t size = (uint64_t)cursor_u32(&reader->cursor) * (reader->counts_words ? WORD : 1);
    const char *text = cursor_take(&reader->cursor, size);
    if (text && size && text[size - 1])
        cursor_fail(&reader->cursor);
    return text && size && !reader->cursor.failed ? interner_string(&reader->profile->names, text) : "";
}

static void expect_tag(struct cursor *cursor, uint32_t tag)
{
    if (cursor_u32(cursor) != tag)
        cursor_fail(cursor);
}

/* The count that follows a section's tag and its length, which GCC ignores. */
static uint32_t open_section(struct cursor *cursor, uint32_t tag)
{
    expect_tag(cursor, tag);
    cursor_u32(cursor);
    return cursor_u32(cursor);
}

/* create_gcov 0.19 counts words whatever version it is asked for. */
static bool names_count_words(struct cursor cursor)
{
    for (uint32_t count = open_section(&cursor, GCOV_TAG_NAMES); count && !cursor.failed; count--)
        cursor_take_array(&cursor, cursor_u32(&cursor), WORD);
    return cursor_u32(&cursor) == GCOV_TAG_FUNCTIONS;
}

static void read_program_marks(struct profile *profile, const char *name)
{
    if (text_starts_with(name, GCOV_PROGRAMS_PREFIX))
        for (const char *next = name + strlen(GCOV_PROGRAMS_PREFIX); text_hex_byte(next) >= 0; next += 2)
            buffer_u8(&profile->program_marks, (uint8_t)text_hex_byte(next));
}

static void read_names(struct reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    bool has_files = consumer_takes_files(reader->profile->consumer);
    uint32_t count = open_section(cursor, GCOV_TAG_NAMES);
    if (has_files) {
        for (; count && !cursor->failed; count--)
            VECTOR_PUSH(&reader->files, read_string(reader));
        count = cursor_u32(cursor);
    }
    for (; count && !cursor->failed; count--) {
        const char *name = read_string(reader);
        read_program_marks(reader->profile, name);
        uint32_t file = has_files ? cursor_u32(cursor) : GCOV_NO_FILE;
        if (file != GCOV_NO_FILE && file >= reader->files.count)
            cursor_fail(cursor);
        VECTOR_PUSH(&reader->names,
                    (struct named_function){name, file < reader->files.count ? reader->files.items[file] : NULL});
    }
}

static struct named_function name_at(struct reader *reader, uint64_t number)
{
    if (number < reader->names.count && *reader->names.items[number].name)
        return reader->names.items[number];
    cursor_fail(&reader->cursor);
    return (struct named_function){"", NULL};
}

static struct location read_location(struct cursor *cursor)
{
    uint32_t packed = cursor_u32(cursor);
    return (struct location){packed >> 16, packed & 0xffff};
}

static uint64_t read_line(struct reader *reader, struct function_profile *function)
{
    struct cursor *cursor = &reader->cursor;
    struct profile_line *line = profile_line(function, read_location(cursor));
    uint32_t targets = cursor_u32(cursor);
    uint64_t count = cursor_u64(cursor);
    line->count = add_saturating(line->count, count);
    for (; targets && !cursor->failed; targets--) {
        cursor_u32(cursor); /* the kind of histogram */
        struct call_target *target = profile_target(reader->profile, line, name_at(reader, cursor_u64(cursor)).name);
        target->count = add_saturating(target->count, cursor_u64(cursor));
    }
    return count;
}

/* Returns the sum of the counts read. */
static uint64_t read_body(struct reader *reader, struct function_profile *function, const char *file, size_t depth)
{
    struct cursor *cursor = &reader->cursor;
    uint32_t lines = cursor_u32(cursor), calls = cursor_u32(cursor);
    uint64_t total = 0;
    if (calls && depth >= PROFILE_MOST_INLINE_DEPTH)
        cursor_fail(cursor);
    for (; lines && !cursor->failed; lines--)
        total = add_saturating(total, read_line(reader, function));
    for (; calls && !cursor->failed; calls--) {
        struct location at = read_location(cursor);
        struct named_function named = name_at(reader, cursor_u32(cursor));
        struct function_profile *callee = profile_inlined(reader->profile, function, at, named.name);
        total = add_saturating(total, read_body(reader, callee, named.file, depth + 1));
    }
    function->file = file;
    function->total = add_saturating(function->total, total);
    return total;
}

static void read_functions(struct reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    for (uint32_t count = open_section(cursor, GCOV_TAG_FUNCTIONS); count && !cursor->failed; count--) {
        uint64_t head = cursor_u64(cursor);
        if (consumer_takes_files(reader->profile->consumer))
            cursor_u64(cursor); /* when it first ran */
        struct named_function named = name_at(reader, cursor_u32(cursor));
        struct function_profile *function = profile_function(reader->profile, named.name);
        function->head = add_saturating(function->head, head);
        read_body(reader, function, named.file, 0);
    }
}

/* Other tools end the file here, or with a working set that no GCC reads any more. */
static void read_source_marks(struct cursor *cursor, struct profile *profile)
{
    if (cursor_left(cursor) < WORD || cursor_u32(cursor) != GCOV_TAG_SOURCE_MARKS)
        return;
    uint64_t size = cursor_u64(cursor);
    const void *marks = cursor_take(cursor, size);
    if (!cursor->failed)
        buffer_append(&profile->source_marks, marks, size);
}

struct error *gcc_afdo_read(struct byte_span file, struct profile *profile)
{
    struct reader reader = {.cursor = cursor_over(file.bytes, file.size), .profile = profile};
    struct cursor *cursor = &reader.cursor;
    expect_tag(cursor, GCOV_MAGIC);
    uint32_t version = cursor_u32(cursor);
    uint32_t stamp = cursor_u32(cursor);
    bool is_lettered = version >= FIRST_LETTERED_VERSION;
    profile->facts = facts_from_word(is_lettered ? 0 : stamp);
    if (is_lettered)
        version = 1;
    if (!cursor->failed && (version == 0 || version > GCOV_NEWEST_VERSION))
        return error_detail(error_new("version %u of GCC's profile format is not supported", version),
                            "hotfeed reads versions 1 to %d. Convert the recording again.", GCOV_NEWEST_VERSION);
    profile->consumer = (enum consumer)version;
    reader.counts_words = version == 1 || (version == 2 && names_count_words(*cursor));
    if (version >= 3) {
        expect_tag(cursor, GCOV_TAG_SUMMARY);
        cursor_take_array(cursor, SUMMARY_FIGURES, sizeof(uint64_t));
        cursor_take_array(cursor, cursor_u64(cursor), CUTOFF_BYTES);
    }
    read_names(&reader);
    read_functions(&reader);
    profile->needs_rewriting = is_lettered || (version == 2 && reader.counts_words && reader.names.count);
    /* Google's GCC 4 listed modules to be compiled together, which hold no counts. */
    if (open_section(cursor, GCOV_TAG_MODULES) && !is_lettered)
        cursor_fail(cursor);
    read_source_marks(cursor, profile);
    VECTOR_DEINIT(&reader.files);
    VECTOR_DEINIT(&reader.names);
    return error_detail(cursor_check(cursor, "GCC profile"), "Convert the recording again, with --format gcc.");
}
