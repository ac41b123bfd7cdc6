#include "convert/source_edits.h"

#include "binary/mangled_name.h"
#include "convert/signature.h"
#include "convert/source_marks.h"

enum {
    OFFSET_MASK = 0xffff
};

struct move {
    uint64_t name, unused_key;
    const char *new_name;
    uint32_t old_line, new_line; /* of the declaration */
    size_t first_place, place_count;
};

struct follower {
    const struct profile *profile;
    struct profile *moved;
    struct source_edits *edits;
    struct source_texts texts;
    const char *hashed_path;
    line_hashes file;
    VECTOR(size_t) places; /* of all marks' lines */
    MAP(struct move) moves;
};

static const struct source_text *load_file(struct follower *follower, const struct source_mark *mark)
{
    const struct source_text *text = *mark->container
                                         ? source_texts_find_within(&follower->texts, mark->container, mark->path)
                                         : source_texts_find(&follower->texts, mark->path);
    if (follower->hashed_path != text->path) {
        follower->hashed_path = text->path;
        follower->file.count = 0;
        VECTOR_EACH(line, &text->lines)
            VECTOR_PUSH(&follower->file, line_hash(*line));
    }
    return text;
}

/* NULL if it cannot be worked out. Where as many parameters as before are written otherwise, their types may be the
 * same. */
static char *name_after_edit(const char *old_name, const struct source_mark *mark, const struct signature *signature)
{
    char *name = mangled_name_rename(old_name, mark->identifier, signature->identifier);
    if (signature->parameters.count == mark->parameters.count)
        return name;
    size_t kept = 0;
    for (size_t i = 0; name && i < signature->parameters.count; i++) {
        const char *parameter = signature->parameters.items[i];
        if (kept < mark->parameters.count && line_hash(parameter) == mark->parameters.items[kept]) {
            kept++;
            continue;
        }
        AUTO_FREE char *before = name;
        name = mangled_name_add_parameter(before, i, parameter);
    }
    if (name && kept < mark->parameters.count && name[0] == '_') {
        free(name);
        return NULL;
    }
    return name;
}

static void follow_mark(struct follower *follower, const struct source_mark *mark)
{
    const struct source_text *text = load_file(follower, mark);
    if (!text->is_found)
        return;
    size_t first_place = follower->places.count;
    for (size_t i = 0; i < mark->lines.count; i++)
        VECTOR_PUSH(&follower->places, LINE_GONE);
    size_t *places = follower->places.items + first_place;
    if (!lines_align(&mark->lines, mark->line - 1, &follower->file, places)) {
        follower->edits->lost++;
        return;
    }
    bool has_moved = false, is_lost = false;
    for (size_t i = 0; i < mark->lines.count; i++)
        has_moved |= places[i] != places[0] + i;
    CLEANUP(signature_deinit) struct signature signature = {0};
    bool has_signature = *mark->identifier && signature_read(&signature, text, places[0], mark->ordinal);
    VECTOR_EACH(name, &mark->names) {
        AUTO_FREE char *edited = has_signature ? name_after_edit(*name, mark, &signature) : string_copy(*name);
        is_lost |= !edited && mangled_name_has(*name, mark->identifier);
        has_moved |= edited && strcmp(edited, *name) != 0;
        struct move *move = MAP_PUT(&follower->moves, (uintptr_t)interner_string(&follower->moved->names, *name), 0);
        move->new_name = interner_string(&follower->moved->names, edited ? edited : *name);
        move->old_line = (uint32_t)mark->line;
        move->new_line = (uint32_t)places[0] + 1;
        move->first_place = first_place;
        move->place_count = mark->lines.count;
    }
    follower->edits->lost += is_lost;
    follower->edits->followed += has_moved && !is_lost;
}

static const struct move *move_of(const struct follower *follower, const char *name)
{
    return MAP_FIND(&follower->moves, (uintptr_t)interner_string(&follower->moved->names, name), 0);
}

static const char *new_name_of(const struct follower *follower, const char *name)
{
    const struct move *move = move_of(follower, name);
    return move ? move->new_name : name;
}

/* False if the line has gone. */
static bool move_location(const struct follower *follower, const struct move *move, struct location *at)
{
    if (!move)
        return true;
    /* Code without a line stands on line 0, wherever the function is. */
    if (at->offset == (-move->old_line & OFFSET_MASK)) {
        at->offset = -move->new_line & OFFSET_MASK;
    } else if (at->offset < move->place_count) {
        size_t place = follower->places.items[move->first_place + at->offset];
        at->offset = (uint32_t)(place + 1 - move->new_line) & OFFSET_MASK;
        return place != LINE_GONE;
    }
    return true;
}

static void move_function(struct follower *follower, struct function_profile *target,
                          const struct function_profile *function)
{
    const struct move *move = move_of(follower, function->name);
    target->total = add_saturating(target->total, function->total);
    target->head = add_saturating(target->head, function->head);
    target->attributes |= function->attributes;
    VECTOR_EACH(old, &function->lines) {
        struct location at = old->at;
        if (!move_location(follower, move, &at))
            continue;
        struct profile_line *line = profile_line(target, at);
        line->count = MAX_OF(line->count, old->count);
        VECTOR_EACH(called, &old->targets) {
            struct call_target *sum = profile_target(follower->moved, line, new_name_of(follower, called->name));
            sum->count = add_saturating(sum->count, called->count);
        }
    }
    VECTOR_EACH(call, &function->inlined) {
        struct location at = call->at;
        if (move_location(follower, move, &at))
            move_function(follower,
                          profile_inlined(follower->moved, target, at, new_name_of(follower, call->callee->name)),
                          call->callee);
    }
}

static void move_profile(struct follower *follower)
{
    profile_add_properties(follower->moved, follower->profile);
    VECTOR_EACH(function, &follower->profile->functions)
        move_function(follower, profile_function(follower->moved, new_name_of(follower, (*function)->name)), *function);
}

struct error *source_edits_follow(const struct profile *profile, string_list maps, struct profile *moved,
                                  struct source_edits *edits)
{
    *edits = (struct source_edits){0};
    struct cursor cursor = cursor_over(profile->source_marks.items, profile->source_marks.count);
    if (!cursor_left(&cursor) || !source_marks_suit(profile))
        return NULL;
    if (cursor_uleb(&cursor) != SOURCE_MARKS_VERSION)
        return error_new("its source marks are from a newer hotfeed");
    struct follower follower = {.profile = profile, .moved = moved, .edits = edits};
    const char *directory = cursor_string(&cursor);
    AUTO_FREE char *here = string_format("%s=.", directory);
    VECTOR_EACH(map, &maps)
        VECTOR_PUSH(&follower.texts.maps, *map);
    if (*directory && !strchr(directory, '='))
        VECTOR_PUSH(&follower.texts.maps, here);
    CLEANUP(source_mark_deinit) struct source_mark mark = {0};
    while (source_mark_read(&mark, &cursor))
        follow_mark(&follower, &mark);
    if (edits->followed && !cursor.failed)
        move_profile(&follower);
    VECTOR_DEINIT(&follower.texts.maps);
    source_texts_deinit(&follower.texts);
    VECTOR_DEINIT(&follower.file);
    VECTOR_DEINIT(&follower.places);
    MAP_DEINIT(&follower.moves);
    return cursor_check(&cursor, "its source marks");
}
