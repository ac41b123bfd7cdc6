/* The lines of source files, each file read once. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"

struct source_text {
    const char *path; /* as it was asked for */
    bool is_found;
    int64_t modified; /* in seconds */
    struct buffer content;
    string_list lines;
};

/* Set `maps`, and leave the rest zero. */
struct source_texts {
    string_list maps; /* OLD=NEW: a path in the folder OLD is first looked for in NEW */
    struct interner paths;
    VECTOR(struct source_text) files; /* numbered as the paths */
    const char *newer;                /* for the caller: a file that it found to be newer than its binary */
};

/* Valid until the next call, though its strings last. */
const struct source_text *source_texts_find(struct source_texts *texts, const char *path);
void source_texts_deinit(struct source_texts *texts);
