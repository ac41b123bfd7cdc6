/*
 * Four parts, split by NULs: a function's name, its source, the edited source, and bytes that are XORed into the marks.
 * The edited source stands in for every file, so none is opened.
 */
#include "profile/edits/source_edits.h"
#include "profile/edits/source_marks.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

static void mark_function(struct profile *profile, const char *name, const char *source)
{
    CLEANUP(source_texts_deinit) struct source_texts texts = {.stand_in = source};
    const struct source_text *text = source_texts_find(&texts, "a.c");
    if (!text->lines.count)
        return;
    struct source_definition definition = {
        .line = 1, .last_offset = (uint32_t)text->lines.count - 1, .names = {&name, 1, 1}};
    source_marks_put_header(&profile->source_marks, "/old");
    source_marks_put_file(&profile->source_marks, "a.c", "", text, &definition, 1);
    struct function_profile *function = profile_function(profile, name);
    for (uint32_t offset = 0; offset <= definition.last_offset; offset++)
        profile_line(function, (struct location){.offset = offset})->count = 1;
    profile_inlined(profile, function, (struct location){.offset = 1}, name)->total = 1;
    function->total = text->lines.count + 1;
}

static struct source_edits follow(const struct profile *profile, const char *source)
{
    CLEANUP(profile_deinit) struct profile moved = {0};
    struct source_edits edits;
    fuzz_succeeded(source_edits_follow(profile, &(struct source_search){.stand_in = source}, &moved, &edits));
    REQUIRE(profile_total(&moved) == (edits.followed ? profile_total(profile) : 0));
    REQUIRE(MAX_OF(edits.followed, edits.lost) <= source_marks_count(profile));
    return edits;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    const char *name = cursor_string(&cursor), *source = cursor_string(&cursor), *edited = cursor_string(&cursor);
    if (cursor.failed)
        return -1;
    CLEANUP(profile_deinit) struct profile profile = {0};
    mark_function(&profile, name, source);
    struct source_edits none = follow(&profile, source);
    REQUIRE(!none.followed && !none.lost);
    for (size_t i = 0; i < profile.source_marks.count && cursor_left(&cursor); i++)
        profile.source_marks.items[i] ^= cursor_u8(&cursor);
    follow(&profile, edited);
    return 0;
}
