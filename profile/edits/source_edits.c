#include "profile/edits/source_edits.h"

#include "base/file.h"
#include "base/md5.h"
#include "base/text.h"
#include "binary/mangled_name.h"
#include "profile/edits/code_marks.h"
#include "profile/edits/line_alignment.h"
#include "profile/edits/signature.h"
#include "profile/edits/unit_names.h"

/* What became of one mark. */
struct outcome {
    uint32_t old_line, new_line; /* of the declaration */
    size_t first_place, place_count;
    bool has_moved, is_lost, is_refused;
};

struct move {
    uint64_t name, unused_key;
    const char *new_name;
    size_t outcome;
};

struct follower {
    const struct profile *profile;
    struct profile *moved;
    struct source_finder finder;
    size_t unfound, misnamed;
    VECTOR(size_t) places; /* of all marks' lines */
    VECTOR(struct outcome) outcomes;
    MAP(struct move) moves;
    struct unit_names units;
    const char *unit; /* the file in which names are meant, or NULL */
};

/* Sets *is_lost if the result is unlikely to be the function's name. */
static char *name_after_edit(const char *old_name, const struct source_mark *mark, const struct signature *signature,
                             bool *is_lost)
{
    const line_hashes *old_types = &mark->parameter_types;
    AUTO_FREE char *renamed = strcmp(mark->identifier, signature->identifier) == 0
                                  ? string_copy(old_name)
                                  : mangled_name_rename(old_name, mark->identifier, signature->identifier);
    /* Another name of this line, such as that of a lambda. */
    if (!renamed)
        return string_copy(old_name);
    char *name = string_copy(renamed);
    if (!text_starts_with(name, "_Z"))
        return name;
    size_t kept = 0;
    for (size_t i = 0; name && i < signature->parameters.count; i++) {
        const char *parameter = signature->parameters.items[i];
        if (kept < old_types->count && parameter_type_hash(parameter) == old_types->items[kept]) {
            kept++;
            continue;
        }
        AUTO_FREE char *before = name;
        name = mangled_name_add_parameter(before, i, parameter);
    }
    if (name && kept == old_types->count)
        return name;
    free(name);
    *is_lost = true;
    /* It is right after all if a type is only spelt otherwise. */
    return string_copy(signature->parameters.count == old_types->count ? renamed : old_name);
}

/* An attribute or a macro looks like a function's name, and may have been put before it or taken away. */
static bool looks_like_attribute(const char *word)
{
    static const char *const keywords[] = {"alignas",  "_Alignas", "decltype", "explicit",   "noexcept",
                                           "requires", "throw",    "typeof",   "deprecated", "nodiscard"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcmp(word, keywords[i]) == 0)
            return true;
    return text_starts_with(word, "__attribute") || text_starts_with(word, "__declspec") ||
           !strpbrk(word, "abcdefghijklmnopqrstuvwxyz");
}

/* The old name if the line still has it, and else the word that has taken its place. */
static bool find_signature(struct signature *signature, const struct source_text *text, size_t line_index,
                           const struct source_mark *mark)
{
    if (signature_read(signature, text, line_index, mark->ordinal) &&
        strcmp(signature->identifier, mark->identifier) == 0)
        return true;
    size_t chosen = SIZE_MAX;
    for (size_t ordinal = 0; signature_read(signature, text, line_index, ordinal); ordinal++) {
        if (strcmp(signature->identifier, mark->identifier) == 0)
            return true;
        bool is_name = !looks_like_attribute(signature->identifier) ||
                       (ordinal == mark->ordinal && looks_like_attribute(mark->identifier));
        if (is_name && (chosen == SIZE_MAX || ordinal <= mark->ordinal))
            chosen = ordinal;
    }
    return chosen != SIZE_MAX && signature_read(signature, text, line_index, chosen);
}

/* For the outcome that comes next. */
static void add_move(struct follower *follower, const char *name, const char *new_name)
{
    struct move *move = MAP_PUT(&follower->moves, (uintptr_t)interner_string(&follower->moved->names, name), 0);
    move->new_name = interner_string(&follower->moved->names, new_name);
    move->outcome = follower->outcomes.count;
}

static void follow_mark(struct follower *follower, const struct marked_file *file, const struct source_mark *mark,
                        const struct source_text *text, const struct file_hashes *hashes)
{
    struct outcome outcome = {
        .old_line = (uint32_t)mark->line, .first_place = follower->places.count, .place_count = mark->lines.count};
    for (size_t i = 0; i < mark->lines.count; i++)
        VECTOR_PUSH(&follower->places, LINE_GONE);
    size_t *places = follower->places.items + outcome.first_place;
    if (!lines_align(&(struct old_function){&mark->lines, mark->line - 1, mark->head, &file->heads}, hashes, places)) {
        VECTOR_PUSH(&follower->outcomes, (struct outcome){.is_lost = true});
        return;
    }
    outcome.new_line = (uint32_t)places[0] + 1;
    for (size_t i = 0; i < mark->lines.count; i++)
        outcome.has_moved |= places[i] != places[0] + i;
    CLEANUP(signature_deinit) struct signature signature = {0};
    bool has_signature = *mark->identifier && find_signature(&signature, text, places[0], mark);
    outcome.is_lost = *mark->identifier && !has_signature;
    VECTOR_EACH(name, &mark->names) {
        AUTO_FREE char *edited =
            has_signature ? name_after_edit(*name, mark, &signature, &outcome.is_lost) : string_copy(*name);
        outcome.has_moved |= strcmp(edited, *name) != 0;
        add_move(follower, *name, edited);
    }
    VECTOR_PUSH(&follower->outcomes, outcome);
}

/* A macro may have made the name, so another word in its place proves no renaming. It is only reported. */
static bool has_lost_name(const struct source_mark *mark, const struct source_text *text, size_t line_index)
{
    CLEANUP(signature_deinit) struct signature signature = {0};
    bool is_implicit = text_starts_with(mark->identifier, "__") || strcmp(mark->identifier, "operator") == 0;
    return !is_implicit && !source_text_has(text, mark->identifier) &&
           !(signature_read(&signature, text, line_index, 0) && looks_like_attribute(signature.identifier));
}

static void follow_code_mark(struct follower *follower, const struct source_mark *mark, const struct source_text *text,
                             const struct placement *placement)
{
    if (!placement->places.count) {
        VECTOR_PUSH(&follower->outcomes, (struct outcome){.is_lost = true});
        return;
    }
    size_t start = placement->places.items[0];
    struct outcome outcome = {.old_line = (uint32_t)mark->line,
                              .new_line = (uint32_t)start + 1,
                              .first_place = follower->places.count,
                              .place_count = placement->places.count,
                              .has_moved = placement->has_moved,
                              .is_lost = !placement->is_named && has_lost_name(mark, text, start)};
    VECTOR_APPEND(&follower->places, &placement->places);
    VECTOR_EACH(name, &mark->names)
        add_move(follower, *name, *name);
    VECTOR_PUSH(&follower->outcomes, outcome);
}

static void follow_code_marks(struct follower *follower, const struct marked_file *file, const struct source_text *text)
{
    AUTO_FREE struct placement *placements = code_marks_place(file, text, consumer_is_gcc(follower->profile->consumer));
    for (size_t i = 0; placements && i < file->marks.count; i++) {
        follow_code_mark(follower, &file->marks.items[i], text, &placements[i]);
        VECTOR_DEINIT(&placements[i].places);
    }
}

/* clang's suffix is the MD5 of the path on its command line, as one big-endian number. */
static bool is_named_after(const char *name, const char *path)
{
    const char *suffix = strstr(name, ".__uniq.");
    if (!suffix)
        return false;
    __uint128_t number = 0;
    for (const char *digit = suffix + strlen(".__uniq."); *digit >= '0' && *digit <= '9'; digit++)
        number = number * 10 + (unsigned)(*digit - '0');
    return __builtin_bswap64((uint64_t)(number >> 64)) == md5_low_64(path, strlen(path));
}

static size_t count_named_after_path(const struct marked_file *file)
{
    size_t count = 0;
    VECTOR_EACH(mark, &file->marks)
        count += *file->path == '/' && mark->names.count && is_named_after(mark->names.items[0], file->path);
    return count;
}

static void follow_file(struct follower *follower, const struct marked_file *file)
{
    CLEANUP(file_hashes_deinit) struct file_hashes hashes = {0};
    bool is_replaced;
    const struct source_text *text = source_finder_find(&follower->finder, file, &hashes, &is_replaced);
    if (!text && !is_replaced) {
        follower->unfound += file->marks.count;
        return;
    }
    if (text && text->found_at && !file_is_same(text->found_at, file->path))
        follower->misnamed += count_named_after_path(file);
    if (text && marked_file_has_code(file)) {
        follow_code_marks(follower, file, text);
        return;
    }
    if (text && hashes.whole == file->whole)
        return;
    VECTOR_EACH(mark, &file->marks) {
        if (text)
            follow_mark(follower, file, mark, text, &hashes);
        else
            VECTOR_PUSH(&follower->outcomes, (struct outcome){.is_lost = true});
    }
}

struct claim {
    uint64_t name, unused_key;
    size_t count;
};

/* A function must not take a name that the profile has already, or that another takes too. */
static void refuse_collisions(struct follower *follower)
{
    AUTO_MAP MAP(struct claim) claims = {0};
    VECTOR_EACH(move, &follower->moves)
        MAP_PUT(&claims, (uintptr_t)move->new_name, 0)->count++;
    VECTOR_EACH(move, &follower->moves) {
        const char *name = move->new_name;
        if ((uintptr_t)name != move->name && (MAP_PUT(&claims, (uintptr_t)name, 0)->count > 1 ||
                                              interner_find(&follower->profile->names, name, strlen(name)) != SIZE_MAX))
            follower->outcomes.items[move->outcome] = (struct outcome){.is_lost = true, .is_refused = true};
    }
}

static const struct move *move_of(const struct follower *follower, const char *name)
{
    name = unit_names_resolve(&follower->units, follower->unit, name);
    const struct move *move = MAP_FIND(&follower->moves, (uintptr_t)interner_string(&follower->moved->names, name), 0);
    return move && !follower->outcomes.items[move->outcome].is_refused ? move : NULL;
}

static const char *new_name_of(const struct follower *follower, const char *name)
{
    const struct move *move = move_of(follower, name);
    if (!move || strcmp((const char *)move->name, name) == 0)
        return move ? move->new_name : name;
    AUTO_FREE char *plain = unit_name_plain(move->new_name);
    return interner_string(&follower->moved->names, plain);
}

/* False if the line has gone. */
static bool move_location(const struct follower *follower, const struct move *move, struct location *at)
{
    if (!move)
        return true;
    const struct outcome *outcome = &follower->outcomes.items[move->outcome];
    const size_t *places = outcome->place_count ? follower->places.items + outcome->first_place : NULL;
    return line_move_apply(&(struct line_move){outcome->old_line, outcome->new_line, places, outcome->place_count}, at);
}

static void move_function(struct follower *follower, struct function_profile *target,
                          const struct function_profile *function)
{
    const struct move *move = move_of(follower, function->name);
    const char *outer_unit = follower->unit;
    follower->unit = unit_names_enter(&follower->units, outer_unit, function->name);
    target->total = add_saturating(target->total, function->total);
    target->head = add_saturating(target->head, function->head);
    target->attributes |= function->attributes;
    if (function->file)
        target->file = interner_string(&follower->moved->names, function->file);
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
    follower->unit = outer_unit;
}

static void move_profile(struct follower *follower)
{
    profile_add_properties(follower->moved, follower->profile);
    follower->moved->facts = follower->profile->facts;
    unit_names_init(&follower->units, follower->profile);
    VECTOR_EACH(function, &follower->profile->functions)
        move_function(follower, profile_function(follower->moved, new_name_of(follower, (*function)->name)), *function);
    unit_names_deinit(&follower->units);
}

static void follow_files(struct follower *follower, struct cursor *cursor, const char *directory,
                         const struct source_search *search)
{
    source_finder_init(&follower->finder, directory, search);
    CLEANUP(marked_file_deinit) struct marked_file file = {0};
    while (marked_file_read(&file, cursor))
        follow_file(follower, &file);
    source_finder_deinit(&follower->finder);
}

struct error *source_edits_follow(const struct profile *profile, const struct source_search *search,
                                  struct profile *moved, struct source_edits *edits)
{
    *edits = (struct source_edits){0};
    struct cursor cursor;
    const char *directory;
    TRY(source_marks_open(profile, &cursor, &directory));
    struct follower follower = {.profile = profile, .moved = moved};
    follow_files(&follower, &cursor, directory, search);
    refuse_collisions(&follower);
    for (size_t i = 0; !cursor.failed && i < follower.outcomes.count; i++) {
        edits->followed += follower.outcomes.items[i].has_moved;
        edits->lost += follower.outcomes.items[i].is_lost;
    }
    edits->unfound = follower.unfound;
    edits->misnamed = follower.misnamed;
    if (edits->followed)
        move_profile(&follower);
    VECTOR_DEINIT(&follower.places);
    VECTOR_DEINIT(&follower.outcomes);
    MAP_DEINIT(&follower.moves);
    return cursor_check(&cursor, "the section of source marks");
}
