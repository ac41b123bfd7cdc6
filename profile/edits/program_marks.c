#include "profile/edits/program_marks.h"

#include "base/cursor.h"
#include "base/file.h"
#include "profile/edits/line_hashes.h"

#include <string.h>

enum {
    MOST_STORED_LINES = 64
};

/* Sorted, so that the first ones are a fair sample. Licences, includes and the head of main are in every program. */
static line_hashes hash_own_lines(const char *path)
{
    line_hashes hashes = {0};
    /* A relative path may lead to some other project's file. */
    if (*path != '/')
        return hashes;
    CLEANUP(source_texts_deinit) struct source_texts texts = {0};
    VECTOR_EACH(line, &source_texts_find(&texts, path)->lines)
        if (strchr(*line, '(') && (strchr(*line, ';') || (strchr(*line, '{') && !strstr(*line, "main"))))
            VECTOR_PUSH(&hashes, line_hash(*line));
    line_hashes_sort(&hashes);
    return hashes;
}

/* Moves the cursor past one program, and returns what tells it from others. */
static struct map_key skip_program(struct cursor *cursor)
{
    const char *name = cursor_string(cursor);
    struct map_key key = {hash_bytes(name, strlen(name)), cursor_u32(cursor)};
    for (uint64_t left = cursor_uleb(cursor); left && !cursor->failed; left--)
        cursor_u32(cursor);
    return key;
}

void program_marks_join(struct profile *profile, const struct profile *other)
{
    AUTO_MAP key_set known = {0};
    struct cursor own = cursor_over(profile->program_marks.items, profile->program_marks.count);
    while (cursor_left(&own) && !own.failed) {
        struct map_key key = skip_program(&own);
        MAP_PUT(&known, key.key, key.second_key);
    }
    struct cursor cursor = cursor_over(other->program_marks.items, other->program_marks.count);
    while (cursor_left(&cursor) && !cursor.failed) {
        size_t start = cursor.position;
        struct map_key key = skip_program(&cursor);
        if (!cursor.failed && !MAP_FIND(&known, key.key, key.second_key))
            buffer_append(&profile->program_marks, cursor.bytes + start, cursor.position - start);
    }
}

void program_marks_add(struct profile *profile, const char *program_name, const char *main_source)
{
    AUTO_VECTOR line_hashes hashes = hash_own_lines(main_source);
    size_t count = MIN_OF(hashes.count, MOST_STORED_LINES);
    buffer_string(&profile->program_marks, program_name);
    buffer_u32(&profile->program_marks, line_hash(path_base_name(main_source)));
    buffer_uleb(&profile->program_marks, count);
    for (size_t i = 0; i < count; i++)
        buffer_u32(&profile->program_marks, hashes.items[i]);
}

bool program_marks_exclude(const struct profile *profile, const char *program_name, const char *main_source)
{
    if (!profile->program_marks.count)
        return false;
    AUTO_VECTOR line_hashes hashes = hash_own_lines(main_source);
    struct cursor cursor = cursor_over(profile->program_marks.items, profile->program_marks.count);
    while (cursor_left(&cursor)) {
        const char *old_name = cursor_string(&cursor);
        bool has_source = cursor_u32(&cursor) == line_hash(path_base_name(main_source));
        uint64_t count = cursor_uleb(&cursor), kept = 0;
        for (uint64_t i = 0; i < count && !cursor.failed; i++)
            kept += line_hashes_have(&hashes, cursor_u32(&cursor));
        if (cursor.failed)
            return false;
        bool has_name = !program_name || strcmp(old_name, program_name) == 0;
        if (count && hashes.count ? 2 * kept > count || (has_name && has_source) : has_name || has_source)
            return false;
    }
    return true;
}

const char *program_marks_name(const struct profile *profile)
{
    struct cursor cursor = cursor_over(profile->program_marks.items, profile->program_marks.count);
    return cursor_string(&cursor);
}
