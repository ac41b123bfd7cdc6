/* A stream of bytes from a file, a pipe or standard input ("-"), with gzip or zstd around it removed. */
#pragma once

#include "base/error.h"

enum {
    INPUT_LONGEST_LINE = 16 << 20,
    /* Limits on compressed input. Recordings shrink some 10 to 100 times. */
#ifdef HOTFEED_FUZZ
    INPUT_UNCHECKED_BYTES = 1 << 20,
#else
    INPUT_UNCHECKED_BYTES = 256 << 20, /* past this size, it may not grow more than INPUT_MOST_EXPANSION times */
#endif
    INPUT_MOST_EXPANSION = 1000,
    INPUT_MOST_PEEKED = 1 << 30,
};

struct input;

struct byte_span {
    const uint8_t *bytes;
    size_t size;
};

/* A directory or an empty file is an error. */
MUST_USE struct error *input_open(const char *path, struct input **input);
/* Borrows the bytes. */
MUST_USE struct error *input_open_memory(const char *name, const void *bytes, size_t size, struct input **input);
void input_destroy(struct input *input);

/* From now on, tells how many of the stored bytes have been read. The total is 0 for a pipe. */
typedef void input_watcher(uint64_t done, uint64_t total);
void input_watch(struct input *input, input_watcher *watcher);

/* For messages: the path, or "standard input". */
const char *input_name(const struct input *input);
/* Whether reading has come to the end of compressed data that was not finished. What it held has been given. */
bool input_was_cut(const struct input *input);
/* Whether so much decompressed data is past the limits, for the bytes that have been read from the file itself. */
bool input_expands_too_far(const struct input *input, uint64_t unpacked);
/* Shows at least `wanted` unread bytes, fewer only at the end. They stay valid until the next peek or line. */
MUST_USE struct error *input_peek(struct input *input, size_t wanted, struct byte_span *span);
/* Consumes bytes that the last peek showed. */
void input_advance(struct input *input, size_t size);
/* Consumes up to `room` bytes into the caller's memory, sparing large reads a copy. *size is 0 only at the end. */
MUST_USE struct error *input_read(struct input *input, void *bytes, size_t room, size_t *size);

/* Declares the rest to be text: UTF-16 with a BOM becomes UTF-8, and a BOM goes. Does nothing a second time. */
MUST_USE struct error *input_decode_text(struct input *input);
/* The next line, NUL-terminated, writable and without its LF, CRLF or (in text with no LF) CR. *line is NULL at the
 * end. */
MUST_USE struct error *input_line(struct input *input, char **line, size_t *length);
/* Whether the last line given ended the input without a line feed, as a line that was cut does. */
bool input_line_was_open(const struct input *input);
