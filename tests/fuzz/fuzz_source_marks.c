/*
 * Four parts, split by NULs: a function's name, its source, the edited source, and bytes that are XORed into the marks.
 * The edited source stands in for every file, so none is opened.
 */
#include "profile/edits/source_edits.h"
#include "profile/edits/source_marks.h"
#include "profile/edits/source_tokens.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

/* As if each token had code. */
static void put_code_mark(struct buffer *bytes, const char *name, const struct source_text *text)
{
    CLEANUP(source_tokens_deinit) struct source_tokens tokens = {0};
    source_tokens_read(&tokens, text, false);
    AUTO_VECTOR code_lines code = {0};
    for (size_t i = 0; i < MIN_OF(tokens.lines.count, (size_t)MOST_FORWARD_OFFSET); i++)
        if (!i || tokens.lines.items[i].starts)
            VECTOR_PUSH(&code, (struct code_line){i, tokens.lines.items[i].starts, tokens.lines.items[i].names});
    struct source_mark mark = {.line = 1, .identifier = name, .code = code, .names = {&name, 1, 1}};
    marked_file_write(&(struct marked_file){.path = "a.c", .container = "", .marks = {&mark, 1, 1}}, bytes);
}

static void mark_function(struct profile *profile, const char *name, const char *source, bool by_code)
{
    CLEANUP(source_texts_deinit) struct source_texts texts = {.stand_in = source};
    const struct source_text *text = source_texts_find(&texts, "a.c");
    if (!text->lines.count)
        return;
    struct source_definition definition = {
        .line = 1, .last_offset = (uint32_t)text->lines.count - 1, .names = {&name, 1, 1}};
    source_marks_put_header(&profile->source_marks, "/old", by_code);
    if (by_code)
        put_code_mark(&profile->source_marks, name, text);
    else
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
    for (int by_code = 0; by_code < 2; by_code++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        mark_function(&profile, name, source, by_code);
        struct source_edits none = follow(&profile, source);
        /* These code marks may be of no definition. */
        REQUIRE(by_code || (!none.followed && !none.lost));
        struct cursor damage = cursor;
        for (size_t i = 0; i < profile.source_marks.count && cursor_left(&damage); i++)
            profile.source_marks.items[i] ^= cursor_u8(&damage);
        follow(&profile, edited);
    }
    return 0;
}
