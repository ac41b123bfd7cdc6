/* A source file as hashes, in which white space does not count. They are stored: docs/formats.md defines them. */
#pragma once

#include "profile/edits/source_text.h"

typedef VECTOR(uint32_t) line_hashes;

struct line_place {
    uint64_t hash;
    size_t index;
};
typedef VECTOR(struct line_place) line_places;

/* A head is what may open a definition: a line with a parenthesis, and those up to its close, unless it is a statement.
 */
struct file_hashes {
    line_hashes lines;
    line_hashes heads; /* for each line, that of the head that starts there, or 0 */
    line_hashes sorted_heads;
    line_places places; /* of all lines, by hash and then by index */
    uint32_t whole;
};

uint32_t line_hash(const char *line);
uint32_t word_hash(const char *word, size_t length); /* as of a line with nothing else */

static inline uint64_t word_hash_bit(uint32_t hash)
{
    return UINT64_C(1) << (hash >> 16) % 64;
}

/* False for the lines that every function has: blank ones and single braces. */
bool line_hash_is_telling(uint32_t hash);
/* Sets `lines` and `whole` of an empty value, which is enough to tell an unchanged file. */
void file_hashes_read_lines(struct file_hashes *hashes, const struct source_text *text);
void file_hashes_read_heads(struct file_hashes *hashes, const struct source_text *text);
void file_hashes_read_places(struct file_hashes *hashes);
/* The first of *count neighbours in `places`. */
const struct line_place *file_hashes_find(const struct file_hashes *hashes, uint32_t hash, size_t *count);
void file_hashes_deinit(struct file_hashes *hashes);
/* Also drops repeats. */
void line_hashes_sort(line_hashes *hashes);
bool line_hashes_have(const line_hashes *sorted, uint32_t hash);
