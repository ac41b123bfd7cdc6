/* The lines of source files, each file read once. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"

#include <ctype.h>

static inline bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter & 0x80;
}

struct source_text {
    const char *path; /* as it was asked for */
    char *found_at;   /* NULL unless it was read from a file of its own */
    bool is_found;
    int64_t modified; /* in nanoseconds */
    struct buffer content;
    string_list lines;
};

/* Set `maps`, and leave the rest zero. */
struct source_texts {
    string_list maps;     /* OLD=NEW: a path in the folder OLD is first looked for in NEW */
    const char *stand_in; /* if set, the text of every file, and none is opened */
    struct interner paths;
    VECTOR(struct source_text) files; /* numbered as the paths */
    const char *newer;                /* for the caller: a file that it found to be newer than its binary */
};

/* Valid until the next call, though its strings last. */
const struct source_text *source_texts_find(struct source_texts *texts, const char *path);
/*
 * The lines that `#line NUMBER "NAME"` directives in `container` give to a path that ends in NAME, as in an
 * amalgamation. Its strings last as those of source_texts_find() do.
 */
const struct source_text *source_texts_find_within(struct source_texts *texts, const char *container, const char *path);
/* Whether these bytes stand anywhere in a file of its own. */
bool source_text_has(const struct source_text *text, const char *part);
void source_texts_deinit(struct source_texts *texts);
/* Whether one of the maps leads from this path to a file. */
bool source_maps_reach(string_list maps, const char *path);
