#include "profile/edits/keepers.h"

#include "base/file.h"
#include "base/text.h"
#include "profile/edits/outline.h"
#include "profile/edits/unit_names.h"
#include "profile/homes.h"

#include <string.h>

/* Likeness runs from 0 to 1 where it is a guess. */
static const double SAME = 2, DIFFERENT = -1, UNKNOWN = 0, ALIKE = 0.5, PREFERENCE = 0.05;

struct rename {
    uint64_t name, unused_key; /* a hash */
    const char *from, *to;
};

typedef MAP(struct rename) renames;

static uint64_t hash_of(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static void rename_in_marks(struct profile *profile, const renames *all)
{
    struct cursor cursor;
    const char *directory;
    struct error *error = source_marks_open(profile, &cursor, &directory);
    CLEANUP(marked_file_deinit) struct marked_file file = {0};
    struct buffer old = profile->source_marks, bytes = {0};
    size_t copied = 0;
    while (!error && marked_file_read(&file, &cursor))
        VECTOR_EACH(mark, &file.marks)
            VECTOR_EACH(name, &mark->names) {
                const struct rename *rename = MAP_FIND(all, hash_of(*name), 0);
                size_t start = (size_t)((const uint8_t *)*name - old.items);
                if (!rename)
                    continue;
                buffer_append(&bytes, old.items + copied, start - copied);
                buffer_text(&bytes, rename->to);
                copied = start + strlen(*name);
            }
    error_destroy(error);
    if (!copied)
        return;
    buffer_append(&bytes, old.items + copied, old.count - copied);
    buffer_deinit(&old);
    profile->source_marks = bytes;
}

/* In two steps, since functions may swap names. */
static void rename_all(struct profile *profile, const renames *all)
{
    for (int step = 0; step < 2; step++) {
        VECTOR_EACH(rename, all) {
            AUTO_FREE char *between = string_format("@%s", rename->from);
            profile_rename(profile, step ? between : rename->from, step ? rename->to : between);
        }
    }
    if (all->count)
        rename_in_marks(profile, all);
}

static void plan_rename(renames *all, const char *from, const char *to)
{
    if (strcmp(from, to) != 0)
        *MAP_PUT(all, hash_of(from), 0) = (struct rename){.name = hash_of(from), .from = from, .to = to};
}

static struct namesakes *group_of(struct keepers *keepers, namesake_groups *groups, const char *name)
{
    AUTO_FREE char *plain = unit_name_plain(name);
    return MAP_PUT(groups, (uintptr_t)interner_string(&keepers->texts, plain), 0);
}

static void note_mark(struct keepers *keepers, namesake_groups *groups, const char *name, const char *path,
                      const char *directory, const struct source_mark *mark)
{
    VECTOR_EACH(function, &group_of(keepers, groups, name)->list) {
        if (strcmp(function->name, name) != 0)
            continue;
        function->path = interner_string(&keepers->texts, path);
        if (*directory && text_starts_with(path, directory))
            function->inner_path = function->path + strlen(directory);
        VECTOR_EACH(hash, &mark->lines)
            if (line_hash_is_telling(*hash))
                VECTOR_PUSH(&function->text, *hash);
        u64_vector_sort_unique(&function->text);
    }
}

static void list_functions(struct keepers *keepers, const struct profile *profile, namesake_groups *groups)
{
    const struct buffer *programs = &profile->program_marks;
    uint64_t program = programs->count ? hash_bytes(programs->items, programs->count) : 0;
    VECTOR_EACH(function, &profile->functions) {
        const char *name = interner_string(&keepers->texts, (*function)->name), *home = home_of(name);
        const char *file = (*function)->file ? interner_string(&keepers->texts, (*function)->file) : NULL;
        struct namesakes *group = group_of(keepers, groups, name);
        /* What has an empty home is set aside for good. */
        if (!home || *home)
            VECTOR_PUSH(&group->list, (struct namesake){.name = name,
                                                        .home = home || (uintptr_t)name == group->plain || !file
                                                                    ? home
                                                                    : path_base_name(file),
                                                        .path = file,
                                                        .program = program});
    }
    struct cursor cursor;
    const char *directory;
    struct error *error = source_marks_open(profile, &cursor, &directory);
    CLEANUP(marked_file_deinit) struct marked_file file = {0};
    while (!error && marked_file_read(&file, &cursor))
        VECTOR_EACH(mark, &file.marks)
            VECTOR_EACH(name, &mark->names)
                note_mark(keepers, groups, *name, file.path, directory, mark);
    error_destroy(error);
}

static void groups_deinit(namesake_groups *groups)
{
    VECTOR_EACH(group, groups) {
        VECTOR_EACH(function, &group->list)
            VECTOR_DEINIT(&function->text);
        VECTOR_DEINIT(&group->list);
    }
    MAP_DEINIT(groups);
}

/* Of two sorted sets. */
static double share_in_common(const u64_vector *a, const u64_vector *b)
{
    size_t common = 0;
    VECTOR_EACH(item, a) {
        size_t count = VECTOR_COUNT_UP_TO(b, *item);
        common += count && b->items && b->items[count - 1] == *item;
    }
    return share_of(2 * common, a->count + b->count);
}

static u64_vector shape_of(const struct profile *profile, const char *name)
{
    u64_vector shape = {0};
    const struct function_profile *function = profile_find(profile, name);
    if (!function)
        return shape;
    VECTOR_EACH(line, &function->lines) {
        VECTOR_PUSH(&shape, hash_pair(line->at.offset, line->at.discriminator));
        VECTOR_EACH(target, &line->targets)
            VECTOR_PUSH(&shape, hash_of(target->name));
    }
    VECTOR_EACH(call, &function->inlined)
        VECTOR_PUSH(&shape, hash_of(call->callee->name));
    u64_vector_sort_unique(&shape);
    return shape;
}

/* One name's functions in an input, and in the sum. */
struct meeting {
    const struct profile *input, *sum;
    const struct outlines *outlines;
    struct namesakes *new, *known;
    bool *is_new_paired, *is_known_paired;
    bool has_homes;
};

/* clang's home is the file that was compiled, which a header's path does not tell. */
static double judge_home(const char *home, const struct namesake *other)
{
    if (other->home)
        return home_is_end_of(home, other->home) || home_is_end_of(other->home, home) ? SAME : DIFFERENT;
    if (!other->path)
        return UNKNOWN;
    return home_is_end_of(home, other->path) ? SAME : unit_path_is_header(other->path) ? UNKNOWN : DIFFERENT;
}

static const struct outline *outline_of(const struct meeting *meeting, const struct namesake *function)
{
    return meeting->outlines
               ? outlines_nearest(meeting->outlines, outline_hash((const char *)meeting->new->plain), function->path)
               : NULL;
}

/* The two may be of different checkouts. */
static bool may_share_file(const struct namesake *a, const struct namesake *b)
{
    if (strcmp(path_base_name(a->path), path_base_name(b->path)) != 0)
        return false;
    return !a->inner_path || !b->inner_path || strcmp(a->path, b->path) == 0 || unit_path_is_header(a->path) ||
           strcmp(a->inner_path, b->inner_path) == 0;
}

static double judge_by_files(const struct meeting *meeting, const struct namesake *a, const struct namesake *b)
{
    if (a->home || b->home)
        return a->home ? judge_home(a->home, b) : judge_home(b->home, a);
    if (!a->path || !b->path)
        return UNKNOWN;
    const struct outline *first = outline_of(meeting, a), *second = outline_of(meeting, b);
    if (first && second && first != second)
        return DIFFERENT;
    if (may_share_file(a, b))
        return UNKNOWN;
    /* With no sign of namesakes, it may have moved to another file, or be another program's main. */
    bool is_other = a->program && a->program == b->program && a->text.count && b->text.count &&
                    share_in_common(&a->text, &b->text) < ALIKE;
    return meeting->has_homes || is_other ? DIFFERENT : UNKNOWN;
}

static bool has_unpaired_home(const struct namesakes *group, const bool *is_paired)
{
    for (size_t i = 0; i < group->list.count; i++)
        if (!is_paired[i] && group->list.items[i].home)
            return true;
    return false;
}

static double likeness_of(const struct meeting *meeting, const struct namesake *new, const struct namesake *known)
{
    double verdict = judge_by_files(meeting, new, known);
    if (verdict >= SAME || verdict <= DIFFERENT || !meeting->has_homes)
        return verdict;
    AUTO_VECTOR u64_vector a = shape_of(meeting->input, new->name), b = shape_of(meeting->sum, known->name);
    double likeness = share_in_common(&a, &b);
    /* If each side has a home that the other lacks, the simplest account is that the other's keeper lives there. */
    bool may_be_swapped = has_unpaired_home(meeting->new, meeting->is_new_paired) &&
                          has_unpaired_home(meeting->known, meeting->is_known_paired);
    if (!new->home && !known->home)
        return likeness + (may_be_swapped && !(new->path && known->path) ? 0 : 2 * PREFERENCE);
    return likeness >= ALIKE || may_be_swapped ? likeness + PREFERENCE : DIFFERENT;
}

/* False if no pair is left. */
static bool pair_most_alike(struct meeting *meeting, renames *all)
{
    double best = DIFFERENT;
    size_t best_new = 0, best_known = 0;
    for (size_t i = 0; i < meeting->new->list.count; i++) {
        for (size_t j = 0; !meeting->is_new_paired[i] && j < meeting->known->list.count; j++) {
            double likeness = meeting->is_known_paired[j]
                                  ? DIFFERENT
                                  : likeness_of(meeting, &meeting->new->list.items[i], &meeting->known->list.items[j]);
            if (likeness > best) {
                best = likeness;
                best_new = i;
                best_known = j;
            }
        }
    }
    if (best <= DIFFERENT)
        return false;
    meeting->is_new_paired[best_new] = meeting->is_known_paired[best_known] = true;
    const struct namesake *new = &meeting->new->list.items[best_new];
    struct namesake *known = &meeting->known->list.items[best_known];
    known->home = known->home ? known->home : new->home;
    known->path = known->path ? known->path : new->path;
    plan_rename(all, new->name, known->name);
    return true;
}

static bool has_name(const struct namesakes *group, const char *name)
{
    VECTOR_EACH(function, &group->list)
        if (strcmp(function->name, name) == 0)
            return true;
    return false;
}

/* The shortest end of its path that no namesake's has. */
static const char *own_end_of_path(const struct namesakes *group, const char *path)
{
    const char *end = path_base_name(path);
    VECTOR_EACH(rival, &group->list)
        if (rival->path && strcmp(rival->path, path) != 0)
            end = home_set_apart(end, path, rival->path);
    return end;
}

/* A name that neither the group nor the profile has. Where the file cannot be named, it is one that no file gets. */
static const char *yielded_name(struct keepers *keepers, const struct namesakes *group, const struct namesake *function,
                                const struct profile *profile)
{
    const char *plain = (const char *)group->plain, *file = function->path ? path_base_name(function->path) : "";
    AUTO_FREE char *stem = consumer_is_gcc(profile->consumer)
                               ? string_copy_length(file, strcspn(file, "."))
                               : string_copy(own_end_of_path(group, text_or_empty(function->path)));
    const char *home = function->home ? function->home : text_is_plain_word(stem) && !strchr(stem, ':') ? stem : "";
    char *name = consumer_takes_files(profile->consumer)
                     ? string_format("%s.lto_priv.%u", plain, (unsigned)hash_of(file))
                     : home_add(plain, home);
    while (has_name(group, name) || profile_find(profile, name)) {
        AUTO_FREE char *taken = name;
        name = string_format("%s%s", taken, consumer_takes_files(profile->consumer) ? "0" : "@");
    }
    AUTO_FREE char *chosen = name;
    return interner_string(&keepers->texts, chosen);
}

static void meet(struct keepers *keepers, struct meeting meeting, renames *all)
{
    AUTO_FREE bool *is_paired = memory_zeroed(meeting.new->list.count + meeting.known->list.count + 1, sizeof(bool));
    meeting.is_new_paired = is_paired;
    meeting.is_known_paired = is_paired + meeting.new->list.count;
    meeting.has_homes = has_unpaired_home(meeting.new, meeting.is_new_paired) ||
                        has_unpaired_home(meeting.known, meeting.is_known_paired);
    size_t planned = all->count;
    while (pair_most_alike(&meeting, all))
        continue;
    for (size_t i = 0; i < meeting.new->list.count; i++) {
        struct namesake *new = &meeting.new->list.items[i], added = *new;
        if (is_paired[i])
            continue;
        if (has_name(meeting.known, new->name))
            added.name = yielded_name(keepers, meeting.known, new, meeting.input);
        plan_rename(all, new->name, added.name);
        VECTOR_PUSH(&meeting.known->list, added);
        new->text = (u64_vector){0};
    }
    meeting.known->was_renamed |= all->count > planned;
}

void keepers_adapt(struct keepers *keepers, struct profile *input, const struct profile *sum,
                   const struct outlines *outlines)
{
    /* These have no homes. */
    if (input->kind == PROFILE_PROBES || input->contexts != CONTEXTS_NONE || input->has_md5_names)
        return;
    CLEANUP(groups_deinit) namesake_groups groups = {0};
    list_functions(keepers, input, &groups);
    AUTO_MAP renames all = {0};
    VECTOR_EACH(group, &groups)
        meet(keepers,
             (struct meeting){.input = input,
                              .sum = sum,
                              .outlines = outlines,
                              .new = group,
                              .known = MAP_PUT(&keepers->groups, group->plain, 0)},
             &all);
    rename_all(input, &all);
}

static void settle_group(struct keepers *keepers, const struct namesakes *group, const struct profile *sum,
                         renames *all)
{
    const struct namesake *keeper = NULL;
    uint64_t hottest = 0, second = 0;
    VECTOR_EACH(each, &group->list) {
        const struct function_profile *function = profile_find(sum, each->name);
        uint64_t total = function ? function->total : 0;
        keeper = total > hottest ? each : keeper;
        second = MAX_OF(second, MIN_OF(hottest, total));
        hottest = MAX_OF(hottest, total);
    }
    if (second && (consumer_takes_files(sum->consumer) || !home_can_keep_name(hottest, second)))
        keeper = NULL;
    VECTOR_EACH(each, &group->list) {
        if (each == keeper)
            plan_rename(all, each->name, (const char *)group->plain);
        else if ((uintptr_t)each->name == group->plain)
            plan_rename(all, each->name, yielded_name(keepers, group, each, sum));
    }
}

void keepers_settle(struct keepers *keepers, struct profile *sum)
{
    AUTO_MAP renames all = {0};
    VECTOR_EACH(group, &keepers->groups)
        if (group->was_renamed)
            settle_group(keepers, group, sum, &all);
    rename_all(sum, &all);
}

void keepers_deinit(struct keepers *keepers)
{
    groups_deinit(&keepers->groups);
    interner_deinit(&keepers->texts);
}
