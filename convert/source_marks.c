#include "convert/source_marks.h"

#include "binary/mangled_name.h"
#include "convert/function_names.h"
#include "convert/signature.h"

#include <sys/stat.h>

/* Higher offsets stand for lines before the declaration. */
enum {
    MOST_FORWARD_OFFSET = 0x7fff
};

struct named_function {
    uint64_t name, unused_key;
    uint32_t last_offset;
    const char *path, *container;
    size_t file; /* its number in the texts, with `line` */
    uint32_t line;
    bool is_ambiguous;
};

struct definition {
    uint64_t file, line;
    const char *path, *container;
    uint32_t last_offset;
    string_list names;
};

struct marker {
    struct profile *profile;
    struct source_texts texts;
    struct interner containers;
    const char *unit; /* the file that was compiled into the function at hand */
    MAP(struct named_function) functions;
};

static void list_functions(struct marker *marker, const struct function_profile *function)
{
    MAP_PUT(&marker->functions, (uintptr_t)function->name, 0);
    VECTOR_EACH(call, &function->inlined)
        list_functions(marker, call->callee);
}

static void note_line(struct marker *marker, const struct source_frame *frame, const char *file, uint32_t line,
                      int64_t built)
{
    if (!frame->file || !frame->declaration_line)
        return;
    AUTO_FREE char *name = function_name_canonical(frame->name);
    struct named_function *function =
        MAP_FIND(&marker->functions, (uintptr_t)interner_string(&marker->profile->names, name), 0);
    if (!function)
        return;
    const struct source_text *text = source_texts_find(&marker->texts, frame->file);
    const char *container = text->is_found ? "" : marker->unit;
    if (*container)
        text = source_texts_find_within(&marker->texts, container, frame->file);
    if (text->modified > built || frame->declaration_line > text->lines.count)
        return;
    size_t number = (size_t)(text - marker->texts.files.items);
    /* Units may reach one header by different paths. */
    function->is_ambiguous |= function->line && function->line != frame->declaration_line;
    function->path = frame->file;
    function->container = container;
    function->file = number;
    function->line = frame->declaration_line;
    if (file && strcmp(file, frame->file) == 0 && line - function->line <= MOST_FORWARD_OFFSET)
        function->last_offset = MAX_OF(function->last_offset, line - function->line);
}

static const char *unit_of(struct marker *marker, const struct source_function *function)
{
    const char *name = function->unit_name ? function->unit_name : "", *directory = function->unit_directory;
    if (!*name || *name == '/' || !directory)
        return name;
    AUTO_FREE char *path = string_format("%s/%s", directory, name);
    return interner_string(&marker->containers, path);
}

struct seen_line {
    uint64_t frame, line;
};

static void note_subject(struct marker *marker, const struct subject *subject)
{
    struct stat status;
    if (stat(binary_path(subject->binary), &status) != 0)
        return;
    MAP(struct seen_line) seen = {0};
    VECTOR_EACH(function, &subject->hot.source.functions) {
        marker->unit = unit_of(marker, *function);
        VECTOR_EACH(interval, &(*function)->intervals) {
            const char *file = interval->file;
            uint32_t line = interval->line;
            for (const struct source_frame *frame = interval->frame; frame && !MAP_FIND(&seen, (uintptr_t)frame, line);
                 frame = frame->caller) {
                MAP_PUT(&seen, (uintptr_t)frame, line);
                note_line(marker, frame, file, line, status.st_mtime);
                file = frame->call_file;
                line = frame->call_line;
            }
        }
    }
    MAP_DEINIT(&seen);
}

static void put_hashes(struct buffer *bytes, const char *const *texts, size_t count)
{
    buffer_uleb(bytes, count);
    for (size_t i = 0; i < count; i++)
        buffer_u32(bytes, line_hash(texts[i]));
}

static void put_mark(struct buffer *bytes, const struct definition *definition, const struct source_text *text)
{
    CLEANUP(signature_deinit) struct signature signature = {0};
    size_t index = definition->line - 1, ordinal = 0;
    while (signature_read(&signature, text, index, ordinal) &&
           !mangled_name_has(definition->names.items[0], signature.identifier))
        ordinal++;
    buffer_string(bytes, definition->path);
    buffer_string(bytes, definition->container);
    buffer_uleb(bytes, definition->line);
    buffer_string(bytes, signature.identifier ? signature.identifier : "");
    buffer_uleb(bytes, ordinal);
    put_hashes(bytes, (const char *const *)signature.parameters.items, signature.parameters.count);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a function has a line only if its text was found. */
    put_hashes(bytes, text->lines.items + index, MIN_OF(definition->last_offset + 1, text->lines.count - index));
    buffer_uleb(bytes, definition->names.count);
    VECTOR_EACH(name, &definition->names)
        buffer_string(bytes, *name);
}

void source_marks_make(struct profile *profile, const struct selection *selection, const char *directory)
{
    struct marker marker = {.profile = profile};
    VECTOR_EACH(function, &profile->functions)
        list_functions(&marker, *function);
    VECTOR_EACH(subject, &selection->subjects)
        note_subject(&marker, *subject);

    MAP(struct definition) definitions = {0};
    VECTOR_EACH(function, &marker.functions) {
        if (!function->line || function->is_ambiguous)
            continue;
        struct definition *definition = MAP_PUT(&definitions, function->file, function->line);
        definition->path = function->path;
        definition->container = function->container;
        definition->last_offset = MAX_OF(definition->last_offset, function->last_offset);
        VECTOR_PUSH(&definition->names, (const char *)function->name);
    }
    MAP_SORT(&definitions);
    if (definitions.count) {
        buffer_uleb(&profile->source_marks, SOURCE_MARKS_VERSION);
        buffer_string(&profile->source_marks, directory);
    }
    VECTOR_EACH(definition, &definitions) {
        put_mark(&profile->source_marks, definition, &marker.texts.files.items[definition->file]);
        VECTOR_DEINIT(&definition->names);
    }
    MAP_DEINIT(&definitions);
    MAP_DEINIT(&marker.functions);
    source_texts_deinit(&marker.texts);
    interner_deinit(&marker.containers);
}

static void take_hashes(struct cursor *cursor, line_hashes *hashes)
{
    hashes->count = 0;
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(hashes, cursor_u32(cursor));
}

bool source_mark_read(struct source_mark *mark, struct cursor *cursor)
{
    if (!cursor_left(cursor))
        return false;
    mark->path = cursor_string(cursor);
    mark->container = cursor_string(cursor);
    mark->line = cursor_uleb(cursor);
    mark->identifier = cursor_string(cursor);
    mark->ordinal = cursor_uleb(cursor);
    take_hashes(cursor, &mark->parameters);
    take_hashes(cursor, &mark->lines);
    mark->names.count = 0;
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(&mark->names, cursor_string(cursor));
    if (!mark->line || mark->line > UINT32_MAX || !mark->lines.count || mark->lines.count > MOST_FORWARD_OFFSET + 1)
        cursor_fail(cursor);
    return !cursor->failed;
}

void source_mark_deinit(struct source_mark *mark)
{
    VECTOR_DEINIT(&mark->parameters);
    VECTOR_DEINIT(&mark->lines);
    VECTOR_DEINIT(&mark->names);
}
