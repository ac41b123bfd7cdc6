#include "profile/edits/anchors.h"

#include "base/text.h"
#include "binary/mangled_name.h"
#include "profile/edits/code_alignment.h"
#include "profile/edits/mixed_alignment.h"

#include <string.h>

enum {
    LEAST_TELLING_LINES = 3 /* fewer lines of code look alike by chance */
};

static const double NEARLY_ALL = 0.75;

static line_hashes copy_hashes(struct arena *arena, const line_hashes *hashes)
{
    size_t size = hashes->count * sizeof *hashes->items;
    return (line_hashes){.items = size ? arena_copy(arena, hashes->items, size) : NULL, .count = hashes->count};
}

/* Builds may have been made in several checkouts, and the sum's marks name one. */
static const char *copy_path(struct anchors *anchors, const char *path, const char *directory)
{
    size_t length = strlen(directory);
    if (!length || !text_starts_with(path, directory) || path[length] != '/' || !*anchors->outlines.directory)
        return arena_string(&anchors->arena, path);
    AUTO_FREE char *moved = string_format("%s%s", anchors->outlines.directory, path + length);
    return arena_string(&anchors->arena, moved);
}

static const struct marked_file *copy_file(struct anchors *anchors, const struct marked_file *file,
                                           const char *directory)
{
    if (!anchors->outlines.directory)
        anchors->outlines.directory = arena_string(&anchors->arena, directory);
    struct map_number *known = MAP_PUT(&anchors->file_numbers, outline_hash(file->path), file->whole);
    if (!known->number) {
        struct marked_file *copy = ARENA_NEW(&anchors->arena, struct marked_file);
        *copy = (struct marked_file){.path = copy_path(anchors, file->path, directory),
                                     .container = copy_path(anchors, file->container, directory),
                                     .whole = file->whole,
                                     .heads = copy_hashes(&anchors->arena, &file->heads)};
        VECTOR_PUSH(&anchors->files, copy);
        known->number = anchors->files.count;
    }
    return anchors->files.items[known->number - 1];
}

static void copy_mark(struct anchors *anchors, struct outline *anchor, const struct outline *outline,
                      const char *directory)
{
    struct source_mark *mark = ARENA_NEW(&anchors->arena, struct source_mark);
    *mark = *outline->mark;
    mark->identifier = arena_string(&anchors->arena, mark->identifier);
    mark->parameter_types = copy_hashes(&anchors->arena, &mark->parameter_types);
    mark->lines = copy_hashes(&anchors->arena, &mark->lines);
    mark->names = (string_list){0};
    anchor->mark = mark;
    anchor->file = copy_file(anchors, outline->file, directory);
}

static void set_anchor(struct anchors *anchors, size_t number, const struct outline *outline, const char *directory,
                       const char *origin)
{
    struct outline *anchor = &anchors->outlines.list.items[number];
    anchor->line = outline->line;
    anchor->is_doubtful = outline->is_doubtful;
    anchor->has_counted_lines = outline->has_counted_lines;
    anchor->code.count = 0;
    VECTOR_APPEND(&anchor->code, &outline->code);
    if (outline->path)
        outlines_set_source(&anchors->outlines, anchor, outline->path, outline->identifier);
    anchor->mark = NULL;
    anchor->file = NULL;
    if (outline->mark)
        copy_mark(anchors, anchor, outline, directory);
    anchors->states.items[number].origin = origin;
}

static size_t add_anchor(struct anchors *anchors, const struct outline *outline, const char *directory,
                         const char *origin)
{
    const struct outline *anchor = outlines_add(&anchors->outlines, outline);
    size_t number = (size_t)(anchor - anchors->outlines.list.items);
    if (number == anchors->states.count) {
        VECTOR_PUSH(&anchors->states, (struct anchor){0});
        set_anchor(anchors, number, outline, directory, origin);
    }
    return number;
}

void anchors_offer(struct anchors *anchors, const struct outlines *outlines, const char *origin)
{
    VECTOR_EACH(outline, &outlines->list)
        add_anchor(anchors, outline, outlines->directory, origin);
}

void anchors_name(struct anchors *anchors, size_t anchor, const char *name)
{
    string_list *names = &anchors->states.items[anchor].names;
    VECTOR_EACH(known, names)
        if (strcmp(*known, name) == 0)
            return;
    VECTOR_PUSH(names, name);
}

struct shared_mark {
    uint64_t file, line;
    struct source_mark mark;
};

struct name_use {
    uint64_t name, unused_key;
    size_t anchors;
};

struct mark_writer {
    number_map file_numbers; /* + 1 */
    VECTOR(struct marked_file) files;
    MAP(struct shared_mark) marks;
    bool has_code_marks;
};

/* The code marks of one file must be of one build, since they are found by their distances too. */
static uint64_t number_file(struct mark_writer *writer, const struct outline *anchor, const char *origin)
{
    struct map_number *known = anchor->mark
                                   ? MAP_PUT(&writer->file_numbers, (uintptr_t)anchor->file, 0)
                                   : MAP_PUT(&writer->file_numbers, (uintptr_t)anchor->path, (uintptr_t)origin);
    if (!known->number) {
        VECTOR_PUSH(&writer->files,
                    anchor->mark ? *anchor->file : (struct marked_file){.path = anchor->path, .container = ""});
        known->number = writer->files.count;
    }
    return known->number - 1;
}

/* The instances of a template share a mark. */
static void add_mark(struct mark_writer *writer, const struct outline *anchor, const char *origin, const char *name)
{
    uint64_t file = number_file(writer, anchor, origin), line = anchor->mark ? anchor->mark->line : anchor->line;
    struct source_mark *mark = &MAP_PUT(&writer->marks, file, line)->mark;
    string_list names = mark->names;
    if (!anchor->mark) {
        writer->has_code_marks = true;
        mark->line = line;
        if (anchor->code.count > mark->code.count)
            mark->identifier = anchor->identifier;
        VECTOR_EACH(code, &anchor->code)
            code_lines_add(&mark->code, *code);
    } else if (anchor->mark->lines.count > mark->lines.count) {
        *mark = *anchor->mark;
    }
    VECTOR_PUSH(&names, name);
    mark->names = names;
}

static void write_marks(struct mark_writer *writer, const char *directory, struct buffer *bytes)
{
    MAP_SORT(&writer->marks);
    const struct shared_mark *marks = writer->marks.items;
    if (writer->marks.count)
        source_marks_put_header(bytes, directory, writer->has_code_marks);
    for (size_t first = 0, end = 0; first < writer->marks.count; first = end) {
        struct marked_file file = writer->files.items[marks[first].file];
        for (; end < writer->marks.count && marks[end].file == marks[first].file; end++)
            VECTOR_PUSH(&file.marks, marks[end].mark);
        marked_file_write(&file, bytes);
        VECTOR_DEINIT(&file.marks);
    }
}

void anchors_put_marks(const struct anchors *anchors, struct buffer *bytes)
{
    AUTO_MAP MAP(struct name_use) uses = {0};
    VECTOR_EACH(state, &anchors->states)
        VECTOR_EACH(name, &state->names)
            MAP_PUT(&uses, outline_hash(*name), 0)->anchors++;
    struct mark_writer writer = {0};
    VECTOR_EACH(state, &anchors->states) {
        const struct outline *anchor = &anchors->outlines.list.items[state - anchors->states.items];
        if (!anchor->mark && (!anchor->code.count || anchor->is_doubtful))
            continue;
        VECTOR_EACH(name, &state->names)
            if (MAP_PUT(&uses, outline_hash(*name), 0)->anchors == 1)
                add_mark(&writer, anchor, state->origin, *name);
    }
    write_marks(&writer, text_or_empty(anchors->outlines.directory), bytes);
    VECTOR_EACH(shared, &writer.marks) {
        VECTOR_DEINIT(&shared->mark.names);
        VECTOR_DEINIT(&shared->mark.code);
    }
    MAP_DEINIT(&writer.marks);
    VECTOR_DEINIT(&writer.files);
    MAP_DEINIT(&writer.file_numbers);
}

void anchors_deinit(struct anchors *anchors)
{
    outlines_deinit(&anchors->outlines);
    VECTOR_EACH(state, &anchors->states)
        VECTOR_DEINIT(&state->names);
    VECTOR_DEINIT(&anchors->states);
    MAP_DEINIT(&anchors->file_numbers);
    VECTOR_DEINIT(&anchors->files);
    arena_deinit(&anchors->arena);
}

static bool have_marks(const struct outline *a, const struct outline *b)
{
    return a->mark && b->mark;
}

static bool has_moved(const size_t *places, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (places[i] != i)
            return true;
    return false;
}

/* Half of the lines must be found. An inlined copy may have lost most, and then nearly all of its own must be. */
static bool align_code(const code_lines *old, const code_lines *new, bool is_renamed, size_t *places)
{
    size_t found = code_lines_align(old, new, places), old_count = code_lines_telling(old),
           new_count = code_lines_telling(new);
    size_t fewer = MIN_OF(old_count, new_count), more = MAX_OF(old_count, new_count);
    bool is_telling = found >= LEAST_TELLING_LINES;
    if (is_renamed)
        return is_telling ? (double)found >= NEARLY_ALL * (double)more : found && code_lines_are_equal(old, new);
    return 2 * found >= more || ((double)found >= NEARLY_ALL * (double)fewer &&
                                 (is_telling || !has_moved(places, VECTOR_LAST(old)->offset + 1)));
}

/* An inlined copy may lack the last lines. Then its own line and the next function's must both have stayed. */
static bool has_same_span(const struct moves *moves, const struct outline *old, const struct outline *anchor)
{
    if (VECTOR_LAST(&old->code)->offset == VECTOR_LAST(&anchor->code)->offset)
        return true;
    const struct outlines *anchors = &moves->anchors->outlines;
    const struct anchor *states = moves->anchors->states.items;
    const struct outline *next = NULL, *next_anchor = NULL;
    VECTOR_EACH(each, &moves->outlines->list) {
        if (each->file_hash != old->file_hash || each->line <= old->line + VECTOR_LAST(&old->code)->offset ||
            (next && each->line >= next->line))
            continue;
        const struct outline *known = MAP_FIND(&anchors->list, each->name_hash, each->file_hash);
        if (known && states[known - anchors->list.items].origin == states[anchor - anchors->list.items].origin) {
            next = each;
            next_anchor = known;
        }
    }
    return next && old->line == anchor->line && next->line == next_anchor->line;
}

static bool align(struct moves *moves, const struct outline *old, const struct outline *anchor, bool is_renamed,
                  struct line_move *lines)
{
    *lines = (struct line_move){.old_line = old->line, .new_line = anchor->line};
    bool by_text = have_marks(old, anchor);
    if (!by_text && (!old->code.count || !anchor->code.count))
        return !is_renamed;
    size_t count = by_text ? old->mark->lines.count : VECTOR_LAST(&old->code)->offset + 1;
    AUTO_FREE size_t *places = memory_zeroed(count, sizeof *places);
    bool is_mixed = !by_text && (old->has_counted_lines || anchor->has_counted_lines);
    if (by_text    ? !lines_align_bodies(&old->mark->lines, &anchor->mark->lines, places)
        : is_mixed ? !mixed_lines_align(old, anchor, has_same_span(moves, old, anchor), places)
                   : !align_code(&old->code, &anchor->code, is_renamed, places))
        return false;
    if (!has_moved(places, count))
        return true;
    lines->count = count;
    lines->places = arena_copy(&moves->arena, places, count * sizeof *places);
    return !old->is_doubtful && !anchor->is_doubtful;
}

/* In the same file or, if it may have moved, the only one that this build has no other use for. */
static const struct outline *find_anchor(const struct moves *moves, const struct outline *old, bool may_have_moved)
{
    const struct outlines *anchors = &moves->anchors->outlines;
    const struct outline *anchor = old->is_apart ? outlines_nearest(anchors, old->name_hash, old->path) : NULL;
    if (anchor)
        return outlines_nearest(moves->outlines, old->name_hash, anchor->path) == old ? anchor : NULL;
    anchor = MAP_FIND(&anchors->list, old->name_hash, old->file_hash);
    if (anchor || !may_have_moved)
        return anchor;
    anchor = outlines_named(anchors, old->name_hash);
    return anchor && !anchor->namesake && !MAP_FIND(&moves->outlines->list, old->name_hash, anchor->file_hash) ? anchor
                                                                                                               : NULL;
}

/* Each of the two must be missing from the other's build. */
static bool may_be_renamed(const struct moves *moves, const struct outline *old, const struct outline *anchor)
{
    if (anchor->file_hash != old->file_hash || outlines_named(moves->outlines, anchor->name_hash))
        return false;
    if (!have_marks(old, anchor))
        return !moves->outlines->is_from_marks && !MAP_FIND(&moves->outlines->symbols, outline_stem(anchor->name), 0);
    return old->mark->head && anchor->mark->head && !line_hashes_have(&anchor->file->heads, old->mark->head) &&
           !line_hashes_have(&old->file->heads, anchor->mark->head);
}

/* The instances of a template share their lines, and only their names tell them apart. */
static bool has_new_name(const struct outline *old, const struct outline *anchor)
{
    if (!have_marks(old, anchor) || !*old->mark->identifier || !*anchor->mark->identifier)
        return false;
    AUTO_FREE char *name = mangled_name_rename(old->name, old->mark->identifier, anchor->mark->identifier);
    return name && strcmp(name, anchor->name) == 0;
}

static bool follow_rename(struct moves *moves, const struct outline *old, struct function_move *move)
{
    size_t found = 0;
    for (size_t i = 0; i < moves->earlier; i++) {
        const struct outline *anchor = &moves->anchors->outlines.list.items[i];
        struct line_move lines;
        if (!may_be_renamed(moves, old, anchor) || !align(moves, old, anchor, true, &lines))
            continue;
        *move = (struct function_move){MOVE_ALIGNED, i, anchor->name, lines};
        if (has_new_name(old, anchor))
            return true;
        found++;
    }
    return found == 1;
}

static struct function_move *move_of(struct moves *moves, const struct outline *old, bool may_have_moved)
{
    struct function_move *move = &moves->list[old - moves->outlines->list.items];
    struct anchors *anchors = moves->anchors;
    if (move->verdict != MOVE_UNKNOWN)
        return move;
    const char *directory = moves->outlines->directory;
    const struct outline *anchor = find_anchor(moves, old, may_have_moved);
    if (!anchor) {
        if (!may_have_moved || !follow_rename(moves, old, move))
            *move = (struct function_move){.verdict = MOVE_ALIGNED,
                                           .anchor = add_anchor(anchors, old, directory, moves->origin)};
        return move;
    }
    move->anchor = (size_t)(anchor - anchors->outlines.list.items);
    if (align(moves, old, anchor, false, &move->lines)) {
        move->verdict = MOVE_ALIGNED;
    } else if (anchors->states.items[move->anchor].has_counts) {
        move->verdict = MOVE_LOST;
    } else {
        *move = (struct function_move){.verdict = MOVE_REPLACED, .anchor = move->anchor};
        set_anchor(anchors, move->anchor, old, directory, moves->origin);
    }
    return move;
}

void moves_init(struct moves *moves, struct anchors *anchors, const struct outlines *outlines, const char *origin)
{
    *moves =
        (struct moves){.anchors = anchors, .outlines = outlines, .origin = origin, .earlier = anchors->states.count};
    moves->list = memory_zeroed(outlines->list.count + 1, sizeof *moves->list);
}

const struct function_move *moves_find_rename(struct moves *moves, const char *name)
{
    bool is_sure;
    const struct outline *outline = moves->outlines ? outlines_find(moves->outlines, name, NULL, &is_sure) : NULL;
    return outline && is_sure && !find_anchor(moves, outline, true) ? move_of(moves, outline, true) : NULL;
}

const struct function_move *moves_find(struct moves *moves, const char *name, const char *file)
{
    bool is_sure;
    const struct outline *outline = moves->outlines ? outlines_find(moves->outlines, name, file, &is_sure) : NULL;
    if (!outline)
        return NULL;
    /* A name with a home or a suffix is that of one file's function. */
    struct function_move *move = move_of(moves, outline, strcmp(name, outline->name) == 0);
    /* Counts that may be any namesake's are safe only if none has moved. */
    for (const struct outline *each = outline; !is_sure;) {
        const struct function_move *own = move_of(moves, each, false);
        if (own->verdict == MOVE_LOST || own->lines.count)
            move->verdict = MOVE_LOST;
        is_sure = !each->namesake;
        each = is_sure ? NULL : &moves->outlines->list.items[each->namesake - 1];
    }
    return move;
}

void moves_deinit(struct moves *moves)
{
    free(moves->list);
    arena_deinit(&moves->arena);
}
