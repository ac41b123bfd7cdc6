/*
 * Hashes of the source lines that a profile's counts belong to, so that the counts can follow later edits.
 * docs/edits.md has the layout.
 */
#pragma once

#include "base/cursor.h"
#include "convert/conversion.h"
#include "convert/line_alignment.h"
#include "convert/source_text.h"

enum {
    SOURCE_MARKS_VERSION = 1
};

/* One definition in the source. It borrows its strings. All zeros is empty. */
struct source_mark {
    const char *path, *container; /* the latter is "" unless #line directives in it stand for the file */
    uint64_t line;
    const char *identifier; /* as the declaration spells it; "" if it was not found there */
    uint64_t ordinal;       /* of that word, for signature_read() */
    line_hashes parameters, lines;
    string_list names; /* in the profile: a template has many */
};

/* Probes need none, and flat contexts have locations in their names. */
static inline bool source_marks_suit(const struct profile *profile)
{
    return profile->kind != PROFILE_PROBES && profile->contexts != CONTEXTS_FLAT && !profile->has_md5_names;
}

/* Sets profile->source_marks. Files that are missing, or newer than their binary, get no marks. */
void source_marks_make(struct profile *profile, const struct selection *selection, const char *directory);
/* Replaces the mark with the next one. False at the end, or if the cursor fails. */
bool source_mark_read(struct source_mark *mark, struct cursor *cursor);
void source_mark_deinit(struct source_mark *mark);
