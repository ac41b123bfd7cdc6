/* Finds a function's lines of code in a text: their columns must fall on tokens, and their callees are mostly named. */
#pragma once

#include "profile/edits/run_alignment.h"
#include "profile/edits/source_tokens.h"

/* Scores are logarithms of how much likelier a match is than chance. This stands for a factor of e. */
enum {
    SCORE_UNIT = 16
};

struct placement {
    VECTOR(size_t) places; /* for each old offset the index of a line, or LINE_GONE; empty if it was not found */
    int32_t score;
    bool has_moved; /* some line, against the declaration */
    bool is_named;  /* the text has its name there */
};

size_t code_lines_with_columns(const code_lines *code);
/* Whether nothing refutes that the function is unchanged, and declared on the line with this index. */
bool tokens_fit(const code_lines *code, const struct source_tokens *tokens, size_t start);
/* The caller frees the places, and sets `is_named`. `body_end` is as in a token_name. */
struct placement tokens_align(const code_lines *code, const struct source_tokens *tokens, size_t start,
                              size_t body_end);
