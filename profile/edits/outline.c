#include "profile/edits/outline.h"

#include "base/file.h"

#include <string.h>

uint64_t outline_hash(const char *text)
{
    return hash_bytes(text, strlen(text));
}

uint64_t outline_stem(const char *name)
{
    return hash_bytes(name, strcspn(name, ".@"));
}

struct error *mark_index_read(struct mark_index *index, const struct profile *profile)
{
    struct cursor cursor;
    TRY(source_marks_open(profile, &cursor, &index->directory));
    CLEANUP(marked_file_deinit) struct marked_file next = {0};
    while (marked_file_read(&next, &cursor)) {
        VECTOR_PUSH(&index->files, next);
        next = (struct marked_file){0};
    }
    if (cursor.failed)
        mark_index_deinit(index);
    VECTOR_EACH(file, &index->files) {
        if (marked_file_has_code(file))
            continue;
        VECTOR_EACH(mark, &file->marks) {
            struct placed_mark *placed = MAP_PUT(&index->by_place, outline_hash(file->path), mark->line);
            placed->file = file;
            placed->mark = mark;
        }
    }
    return cursor_check(&cursor, "the section of source marks");
}

void mark_index_deinit(struct mark_index *index)
{
    VECTOR_EACH(file, &index->files)
        marked_file_deinit(file);
    VECTOR_DEINIT(&index->files);
    MAP_DEINIT(&index->by_place);
    *index = (struct mark_index){0};
}

/* Without what tells namesakes apart: a home, or the suffix that GCC gives static functions. */
static size_t plain_length(const char *name)
{
    const char *suffix = strstr(name, ".lto_priv.");
    return MIN_OF(strcspn(name, "@"), suffix ? (size_t)(suffix - name) : SIZE_MAX);
}

struct outline *outlines_named(const struct outlines *outlines, uint64_t name_hash)
{
    const struct map_number *first = MAP_FIND(&outlines->first_by_name, name_hash, 0);
    return first ? &outlines->list.items[first->number - 1] : NULL;
}

struct outline *outlines_add(struct outlines *outlines, const char *name, uint64_t file_hash, uint32_t line)
{
    size_t length = plain_length(name);
    struct outline *outline = MAP_PUT(&outlines->list, hash_bytes(name, length), file_hash);
    if (outline->name)
        return outline;
    size_t number = interner_add(&outlines->names, name, length);
    struct map_number *first = MAP_PUT(&outlines->first_by_name, outline->name_hash, 0);
    outline->name = outlines->names.entries.items[number].bytes;
    outline->line = line;
    outline->namesake = first->number;
    first->number = outlines->list.count;
    return outline;
}

struct outline *outlines_add_marked(struct outlines *outlines, const char *name, const char *path, uint32_t line,
                                    const struct mark_index *index)
{
    struct outline *outline = outlines_add(outlines, name, outline_hash(path_base_name(path)), line);
    outline->is_doubtful |= outline->line != line;
    const struct placed_mark *placed = MAP_FIND(&index->by_place, outline_hash(path), line);
    if (outline->is_doubtful) {
        outline->mark = NULL;
        outline->file = NULL;
    } else if (placed && !outline->mark) {
        outline->mark = placed->mark;
        outline->file = placed->file;
        outlines->directory = index->directory;
    }
    return outline;
}

void outlines_bind(struct outlines *outlines, const char *name_in_profile, const struct outline *outline)
{
    MAP_PUT(&outlines->bound, outline_hash(name_in_profile), 0)->number = (size_t)(outline - outlines->list.items);
}

static void take_mark(struct outlines *outlines, struct outline *outline, const struct marked_file *file,
                      const struct source_mark *mark)
{
    if (mark->lines.count) {
        outline->mark = mark;
        outline->file = file;
        return;
    }
    outlines_set_source(outlines, outline, file->path, mark->identifier);
    VECTOR_EACH(line, &mark->code)
        code_lines_add(&outline->code, *line);
}

void outlines_add_marks(struct outlines *outlines, const struct mark_index *index)
{
    outlines->directory = index->directory;
    outlines->is_from_marks = true;
    VECTOR_EACH(file, &index->files) {
        VECTOR_EACH(mark, &file->marks) {
            VECTOR_EACH(name, &mark->names) {
                /* Namesakes may lie in files of one name too. */
                uint64_t place = outline_hash((*name)[plain_length(*name)] ? *name : path_base_name(file->path));
                struct outline *outline = outlines_add(outlines, *name, place, (uint32_t)mark->line);
                take_mark(outlines, outline, file, mark);
                outlines_bind(outlines, *name, outline);
            }
        }
    }
}

void outlines_set_source(struct outlines *outlines, struct outline *outline, const char *path, const char *identifier)
{
    outline->path = interner_string(&outlines->names, path);
    outline->identifier = interner_string(&outlines->names, identifier);
}

const struct outline *outlines_find(const struct outlines *outlines, const char *name_in_profile, const char *file,
                                    bool *is_sure)
{
    *is_sure = true;
    uint64_t name = hash_bytes(name_in_profile, plain_length(name_in_profile));
    const struct outline *outline = file ? MAP_FIND(&outlines->list, name, outline_hash(file)) : NULL;
    if (outline && !outlines->is_from_marks)
        return outline;
    const struct map_number *bound = MAP_FIND(&outlines->bound, outline_hash(name_in_profile), 0);
    if (bound)
        return &outlines->list.items[bound->number];
    outline = outlines_named(outlines, name);
    /* Marks name their functions in full, so this one has none. */
    if (outlines->is_from_marks)
        return NULL;
    *is_sure = !outline || !outline->namesake;
    return outline;
}

void outlines_deinit(struct outlines *outlines)
{
    VECTOR_EACH(outline, &outlines->list)
        VECTOR_DEINIT(&outline->code);
    MAP_DEINIT(&outlines->list);
    MAP_DEINIT(&outlines->first_by_name);
    MAP_DEINIT(&outlines->bound);
    MAP_DEINIT(&outlines->symbols);
    interner_deinit(&outlines->names);
}
