#include "profile/edits/source_marks.h"

#include "binary/mangled_name.h"
#include "profile/edits/signature.h"

enum {
    MARKS_VERSION = 2
};

static void put_hashes(struct buffer *bytes, const uint32_t *hashes, size_t count)
{
    buffer_uleb(bytes, count);
    for (size_t i = 0; i < count; i++)
        buffer_u32(bytes, hashes[i]);
}

static void put_mark(struct buffer *bytes, const struct source_definition *definition, const struct source_text *text,
                     const struct file_hashes *hashes)
{
    CLEANUP(signature_deinit) struct signature signature = {0};
    size_t index = definition->line - 1, ordinal = 0;
    while (signature_read(&signature, text, index, ordinal) &&
           !mangled_name_has(definition->names.items[0], signature.identifier))
        ordinal++;
    buffer_uleb(bytes, definition->line);
    buffer_u32(bytes, hashes->heads.items[index]);
    buffer_string(bytes, signature.identifier ? signature.identifier : "");
    buffer_uleb(bytes, ordinal);
    buffer_uleb(bytes, signature.parameters.count);
    VECTOR_EACH(parameter, &signature.parameters)
        buffer_u32(bytes, parameter_type_hash(*parameter));
    put_hashes(bytes, hashes->lines.items + index, MIN_OF(definition->last_offset + 1, text->lines.count - index));
    buffer_uleb(bytes, definition->names.count);
    VECTOR_EACH(name, &definition->names)
        buffer_string(bytes, *name);
}

void source_marks_put_header(struct buffer *bytes, const char *directory)
{
    buffer_uleb(bytes, MARKS_VERSION);
    buffer_string(bytes, directory);
}

void source_marks_put_file(struct buffer *bytes, const char *path, const char *container,
                           const struct source_text *text, const struct source_definition *definitions, size_t count)
{
    CLEANUP(file_hashes_deinit) struct file_hashes hashes = {0};
    file_hashes_read_lines(&hashes, text);
    file_hashes_read_heads(&hashes, text);
    buffer_string(bytes, path);
    buffer_string(bytes, container);
    buffer_u32(bytes, hashes.whole);
    put_hashes(bytes, hashes.sorted_heads.items, hashes.sorted_heads.count);
    buffer_uleb(bytes, count);
    for (size_t i = 0; i < count; i++)
        put_mark(bytes, &definitions[i], text, &hashes);
}

struct error *source_marks_open(const struct profile *profile, struct cursor *cursor, const char **directory)
{
    *cursor = cursor_over(profile->source_marks.items, source_marks_suit(profile) ? profile->source_marks.count : 0);
    *directory = "";
    if (!cursor_left(cursor))
        return NULL;
    if (cursor_uleb(cursor) != MARKS_VERSION)
        return error_new("its source marks are from another version of hotfeed");
    *directory = cursor_string(cursor);
    return NULL;
}

static void take_hashes(struct cursor *cursor, line_hashes *hashes)
{
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(hashes, cursor_u32(cursor));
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
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(&mark.names, cursor_string(cursor));
    if (!mark.line || mark.line > UINT32_MAX || !mark.lines.count || mark.lines.count > MOST_FORWARD_OFFSET + 1)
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
    return !cursor->failed;
}

void marked_file_deinit(struct marked_file *file)
{
    VECTOR_EACH(mark, &file->marks) {
        VECTOR_DEINIT(&mark->parameter_types);
        VECTOR_DEINIT(&mark->lines);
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
