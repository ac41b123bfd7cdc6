/*
 * Hashes of the source lines that a profile's counts belong to, so that the counts can follow later edits. Where the
 * source was not at hand, a file has code marks instead: what the debug info says of those lines. This is the stored
 * form of both, whose layout is in docs/formats.md.
 */
#pragma once

#include "base/cursor.h"
#include "profile/edits/line_hashes.h"
#include "profile/profile.h"

/* What optimization changes least of a line. Each of the two is a set, with a bit for each column or word. */
struct code_line {
    uint64_t offset;
    uint64_t columns, callees;
};

typedef VECTOR(struct code_line) code_lines;

/* One definition in the source. It borrows its strings. */
struct source_mark {
    uint64_t line;
    uint32_t head;
    const char *identifier; /* as the declaration spells it; "" if it was not found there */
    uint64_t ordinal;       /* of that word, for signature_read() */
    line_hashes parameter_types, lines;
    code_lines code;   /* sorted, from offset 0; a mark has either these or `lines` */
    string_list names; /* in the profile: a template has many */
};

/* It borrows its strings too. All zeros is empty. */
struct marked_file {
    const char *path, *container; /* the latter is "" unless #line directives in it stand for the file */
    uint32_t whole;
    line_hashes heads; /* sorted */
    VECTOR(struct source_mark) marks;
};

/* What is to be marked. */
struct source_definition {
    uint64_t file, line; /* the first is the caller's; the second must lie in the text */
    uint32_t last_offset;
    string_list names;
};

/* Higher offsets stand for lines before the declaration. */
enum {
    MOST_FORWARD_OFFSET = 0x7fff
};

/* Probes need none, and flat contexts have locations in their names. */
static inline bool source_marks_suit(const struct profile *profile)
{
    return profile->kind != PROFILE_PROBES && profile->contexts != CONTEXTS_FLAT && !profile->has_md5_names;
}

static inline bool marked_file_has_code(const struct marked_file *file)
{
    return file->marks.count && file->marks.items[0].code.count;
}

/* Joins it to a line of the same offset. */
void code_lines_add(code_lines *code, struct code_line line);

void source_marks_put_header(struct buffer *bytes, const char *directory, bool has_code_marks);
void source_marks_put_file(struct buffer *bytes, const char *path, const char *container,
                           const struct source_text *text, const struct source_definition *definitions, size_t count);

/* Appends the files of another binary of the same build. */
void source_marks_join(struct profile *profile, const struct profile *other);

/* Leaves the cursor at the first file, or at its end if the profile has no marks. */
MUST_USE struct error *source_marks_open(const struct profile *profile, struct cursor *cursor, const char **directory);
/* Replaces the file with the next one. False at the end, or if the cursor fails. */
bool marked_file_read(struct marked_file *file, struct cursor *cursor);
void marked_file_write(const struct marked_file *file, struct buffer *bytes);
void marked_file_deinit(struct marked_file *file);
/* The number of definitions; 0 if the marks cannot be read. */
size_t source_marks_count(const struct profile *profile);
