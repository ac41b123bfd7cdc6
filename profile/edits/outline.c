#include "profile/edits/outline.h"

#include "base/file.h"
#include "binary/mangled_name.h"

#include <string.h>

uint64_t outline_hash(const char *text)
{
    return hash_bytes(text, strlen(text));
}

uint64_t outline_stem(const char *name)
{
    return hash_bytes(name, strcspn(name, ".@"));
}

uint64_t outline_callee_bit(const char *name)
{
    AUTO_FREE char *identifier = mangled_name_identifier(name);
    return word_hash_bit(line_hash(identifier));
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

/* Above 0 if the base names are equal. Of paths with equal ends, one as deep wins. */
static size_t path_likeness(const char *a, const char *b)
{
    size_t parts = 0, i = strlen(a), j = strlen(b), depth = 0;
    for (; i && j && a[i - 1] == b[j - 1]; i--, j--)
        parts += a[i - 1] == '/';
    parts += (!i || a[i - 1] == '/') && (!j || b[j - 1] == '/');
    while (i)
        depth += a[--i] == '/';
    while (j)
        depth -= b[--j] == '/';
    return parts ? 2 * parts + !depth : 0;
}

const struct outline *outlines_nearest(const struct outlines *outlines, uint64_t name_hash, const char *path)
{
    const struct outline *nearest = NULL;
    size_t best = 0;
    for (const struct outline *each = outlines_named(outlines, name_hash); each;
         each = each->namesake ? &outlines->list.items[each->namesake - 1] : NULL) {
        size_t likeness = each->path ? path_likeness(each->path, path) : 0;
        nearest = likeness > best ? each : nearest;
        best = MAX_OF(best, likeness);
    }
    return nearest;
}

static uint64_t choose_file_hash(const struct outlines *outlines, uint64_t name_hash, const struct outline *like)
{
    if (!like->is_apart)
        return like->file_hash;
    uint64_t base = outline_hash(path_base_name(like->path));
    const struct outline *first = MAP_FIND(&outlines->list, name_hash, base);
    return first && first->is_apart && strcmp(first->path, like->path) != 0 ? hash_pair(base, outline_hash(like->path))
                                                                            : base;
}

struct outline *outlines_add(struct outlines *outlines, const struct outline *like)
{
    size_t length = plain_length(like->name);
    uint64_t name_hash = hash_bytes(like->name, length), file_hash = choose_file_hash(outlines, name_hash, like);
    struct outline *outline = MAP_PUT(&outlines->list, name_hash, file_hash);
    if (outline->name)
        return outline;
    size_t number = interner_add(&outlines->names, like->name, length);
    struct map_number *first = MAP_PUT(&outlines->first_by_name, outline->name_hash, 0);
    outline->name = outlines->names.entries.items[number].bytes;
    outline->path = like->path ? interner_string(&outlines->names, like->path) : NULL;
    outline->line = like->line;
    outline->is_apart = like->is_apart;
    outline->namesake = first->number;
    first->number = outlines->list.count;
    return outline;
}

struct outline *outlines_add_marked(struct outlines *outlines, struct outline like, const struct mark_index *index)
{
    like.file_hash = outline_hash(path_base_name(like.path));
    struct outline *outline = outlines_add(outlines, &like);
    outline->is_doubtful |= outline->line != like.line;
    const struct placed_mark *placed = MAP_FIND(&index->by_place, outline_hash(like.path), like.line);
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
                struct outline *outline = outlines_add(
                    outlines, &(struct outline){.name = *name, .file_hash = place, .line = (uint32_t)mark->line});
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
    const struct outline *outline = file ? outlines_nearest(outlines, name, file) : NULL;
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
