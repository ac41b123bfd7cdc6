/* What debug info could say of each line of a C or C++ file. This is no parser: it knows tokens and brackets. */
#pragma once

#include "profile/edits/line_hashes.h"

/* Sets, as in a code_line. Comments and directives have no tokens. */
struct token_line {
    uint64_t starts; /* the columns of its tokens */
    uint64_t usual;  /* those of them at which compilers often place code */
    uint64_t names;  /* the words that may name a function */
    size_t body_end; /* as below, of any definition that starts here */
};

/* A word before a bracket. */
struct token_name {
    uint64_t hash;
    size_t line;
    size_t body_end; /* the index after the last line, if braces follow as in a definition; else 0 */
};

/* All zeros is empty. */
struct source_tokens {
    VECTOR(struct token_line) lines;
    VECTOR(struct token_name) names; /* by hash, and then by line */
};

/* For GCC, a name stands where its scope does. */
void source_tokens_read(struct source_tokens *tokens, const struct source_text *text, bool is_for_gcc);
/* The first of *count neighbours in `names`. */
const struct token_name *source_tokens_find(const struct source_tokens *tokens, const char *word, size_t *count);
void source_tokens_deinit(struct source_tokens *tokens);
