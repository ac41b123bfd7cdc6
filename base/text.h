/* Small conversions for messages. Results are returned by value, so they can stand inside a printf call. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct short_text {
    char text[32];
};

/* 41207 as "41,207". */
struct short_text text_of_count(uint64_t count);
/* A share from 0 to 1 as "12.5%". Nothing short of none or all rounds to 0% or 100%. */
struct short_text text_of_share(double share);
/* Takes amounts with units, as in 500ms, 7d or 1h30m. */
bool text_to_seconds(const char *text, double *seconds);
/* "s" unless the count is 1. */
const char *text_plural(uint64_t count);
/* The two arguments of "%s noun%s". */
#define COUNTED(count) text_of_count(count).text, text_plural(count)
const char *text_or_empty(const char *text);
/* As strcmp(), with NULL as the empty text. */
int text_compare(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* The value of the two hex digits that the text starts with, or -1. */
int text_hex_byte(const char *text);
/* Decodes %NN in place, as in URLs. An escaped NUL stays as it is. */
void text_unescape_url(char *text);
/* For qsort and bsearch over pointers to strings. */
int text_compare_at(const void *a, const void *b);
/* The length of the valid UTF-8 character at the start of this NUL-terminated text, or 0. */
size_t text_character_length(const char *text);
/* Appends text with control characters and invalid UTF-8 as \xNN, so that it cannot steer a terminal. */
void text_append_printable(struct buffer *buffer, const char *text);
/* The same for a formatted line, with its end. */
void text_append_line(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Appends text as one word of a shell command, quoted if it has to be. */
void text_append_shell_word(struct buffer *buffer, const char *text);
/* Splits a command at blanks. Quotes and backslashes work as in a shell; nothing is expanded. False if a quote is open.
 */
bool text_split_words(const char *text, string_vector *words);
/* Whether a path comes through an unquoted $(...), or a makefile's recipe, as it is. */
bool text_is_plain_word(const char *text);
