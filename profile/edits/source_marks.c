#include "profile/edits/source_marks.h"

#include "binary/mangled_name.h"
#include "profile/edits/signature.h"

enum {
    TEXT_VERSION = 2, /* is still written where it will do, for older readers */
    CODE_VERSION = 3,
};

void code_lines_add(code_lines *code, struct code_line line)
{
    size_t after = VECTOR_COUNT_UP_TO(code, line.offset);
    if (after && code->items[after - 1].offset == line.offset) {
        code->items[after - 1].columns |= line.columns;
        code->items[after - 1].callees |= line.callees;
        return;
    }
    VECTOR_RESERVE(code, 1);
    memmove(code->items + after + 1, code->items + after, (code->count++ - after) * sizeof line);
    code->items[after] = line;
}

static void put_hashes(struct buffer *bytes, const line_hashes *hashes)
{
    buffer_uleb(bytes, hashes->count);
    VECTOR_EACH(hash, hashes)
        buffer_u32(bytes, *hash);
}

static void put_code(struct buffer *bytes, const code_lines *code)
{
    buffer_uleb(bytes, code->count);
    VECTOR_EACH(line, code) {
        buffer_uleb(bytes, line->offset);
        buffer_uleb(bytes, line->columns);
        buffer_uleb(bytes, line->callees);
    }
}

static void put_mark(struct buffer *bytes, const struct source_mark *mark)
{
    buffer_uleb(bytes, mark->line);
    buffer_u32(bytes, mark->head);
    buffer_string(bytes, mark->identifier);
    buffer_uleb(bytes, mark->ordinal);
    put_hashes(bytes, &mark->parameter_types);
    put_hashes(bytes, &mark->lines);
    if (!mark->lines.count)
        put_code(bytes, &mark->code);
    buffer_uleb(bytes, mark->names.count);
    VECTOR_EACH(name, &mark->names)
        buffer_string(bytes, *name);
}

static void put_definition(struct buffer *bytes, const struct source_definition *definition,
                           const struct source_text *text, const struct file_hashes *hashes)
{
    CLEANUP(signature_deinit) struct signature signature = {0};
    size_t index = definition->line - 1, ordinal = 0;
    while (signature_read(&signature, text, index, ordinal) &&
           !mangled_name_has(definition->names.items[0], signature.identifier))
        ordinal++;
    AUTO_VECTOR line_hashes types = {0};
    VECTOR_EACH(parameter, &signature.parameters)
        VECTOR_PUSH(&types, parameter_type_hash(*parameter));
    size_t length = MIN_OF(definition->last_offset + 1, text->lines.count - index);
    put_mark(bytes, &(struct source_mark){.line = definition->line,
                                          .head = hashes->heads.items[index],
                                          .identifier = signature.identifier ? signature.identifier : "",
                                          .ordinal = ordinal,
                                          .parameter_types = types,
                                          .lines = {.items = hashes->lines.items + index, .count = length},
                                          .names = definition->names});
}

void source_marks_put_header(struct buffer *bytes, const char *directory, bool has_code_marks)
{
    buffer_uleb(bytes, has_code_marks ? CODE_VERSION : TEXT_VERSION);
    buffer_string(bytes, directory);
}

static void put_file_head(struct buffer *bytes, const struct marked_file *file, size_t marks)
{
    buffer_string(bytes, file->path);
    buffer_string(bytes, file->container);
    buffer_u32(bytes, file->whole);
    put_hashes(bytes, &file->heads);
    buffer_uleb(bytes, marks);
}

void source_marks_put_file(struct buffer *bytes, const char *path, const char *container,
                           const struct source_text *text, const struct source_definition *definitions, size_t count)
{
    CLEANUP(file_hashes_deinit) struct file_hashes hashes = {0};
    file_hashes_read_lines(&hashes, text);
    file_hashes_read_heads(&hashes, text);
    put_file_head(bytes,
                  &(struct marked_file){
                      .path = path, .container = container, .whole = hashes.whole, .heads = hashes.sorted_heads},
                  count);
    for (size_t i = 0; i < count; i++)
        put_definition(bytes, &definitions[i], text, &hashes);
}

void marked_file_write(const struct marked_file *file, struct buffer *bytes)
{
    put_file_head(bytes, file, file->marks.count);
    VECTOR_EACH(mark, &file->marks)
        put_mark(bytes, mark);
}

static bool take_version(struct cursor *cursor)
{
    uint64_t version = cursor_uleb(cursor);
    return version == TEXT_VERSION || version == CODE_VERSION;
}

struct error *source_marks_open(const struct profile *profile, struct cursor *cursor, const char **directory)
{
    *cursor = cursor_over(profile->source_marks.items, source_marks_suit(profile) ? profile->source_marks.count : 0);
    *directory = "";
    if (!cursor_left(cursor))
        return NULL;
    if (!take_version(cursor))
        return error_new("its source marks are from another version of hotfeed");
    *directory = cursor_string(cursor);
    return NULL;
}

void source_marks_join(struct profile *profile, const struct profile *other)
{
    struct cursor cursor = cursor_over(other->source_marks.items, other->source_marks.count);
    if (profile->source_marks.count && !take_version(&cursor))
        return;
    if (profile->source_marks.count)
        cursor_string(&cursor);
    buffer_append(&profile->source_marks, cursor.bytes + cursor.position, cursor_left(&cursor));
}

static void take_hashes(struct cursor *cursor, line_hashes *hashes)
{
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(hashes, cursor_u32(cursor));
}

static void take_code(struct cursor *cursor, code_lines *code)
{
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--) {
        struct code_line line = {.offset = cursor_uleb(cursor)};
        line.columns = cursor_uleb(cursor);
        line.callees = cursor_uleb(cursor);
        if (line.offset > MOST_FORWARD_OFFSET || (code->count ? line.offset <= VECTOR_LAST(code)->offset : line.offset))
            cursor_fail(cursor);
        VECTOR_PUSH(code, line);
    }
    if (!code->count)
        cursor_fail(cursor);
}

static struct source_mark take_mark(struct cursor *cursor)
{
    struct source_mark mark = {0};
    mark.line = cursor_uleb(cursor);
    mark.head = cursor_u32(cursor);
    mark.identifier = cursor_string(cursor);
    mark.ordinal = cursor_uleb(cursor);
    take_hashes(cursor, &mark.parameter_types);
    take_hashes(cursor, &mark.lines);
    if (!mark.lines.count)
        take_code(cursor, &mark.code);
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(&mark.names, cursor_string(cursor));
    if (!mark.line || mark.line > UINT32_MAX || mark.lines.count > MOST_FORWARD_OFFSET + 1)
        cursor_fail(cursor);
    return mark;
}

bool marked_file_read(struct marked_file *file, struct cursor *cursor)
{
    marked_file_deinit(file);
    if (!cursor_left(cursor))
        return false;
    file->path = cursor_string(cursor);
    file->container = cursor_string(cursor);
    file->whole = cursor_u32(cursor);
    take_hashes(cursor, &file->heads);
    for (size_t i = 1; i < file->heads.count; i++)
        if (file->heads.items[i - 1] >= file->heads.items[i])
            cursor_fail(cursor);
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(&file->marks, take_mark(cursor));
    VECTOR_EACH(mark, &file->marks)
        if ((mark->code.count > 0) != marked_file_has_code(file))
            cursor_fail(cursor);
    return !cursor->failed;
}

void marked_file_deinit(struct marked_file *file)
{
    VECTOR_EACH(mark, &file->marks) {
        VECTOR_DEINIT(&mark->parameter_types);
        VECTOR_DEINIT(&mark->lines);
        VECTOR_DEINIT(&mark->code);
        VECTOR_DEINIT(&mark->names);
    }
    VECTOR_DEINIT(&file->marks);
    VECTOR_DEINIT(&file->heads);
    *file = (struct marked_file){0};
}

size_t source_marks_count(const struct profile *profile)
{
    struct cursor cursor;
    const char *directory;
    struct error *error = source_marks_open(profile, &cursor, &directory);
    CLEANUP(marked_file_deinit) struct marked_file file = {0};
    size_t count = 0;
    while (!error && marked_file_read(&file, &cursor))
        count += file.marks.count;
    error_destroy(error);
    return cursor.failed ? 0 : count;
}
