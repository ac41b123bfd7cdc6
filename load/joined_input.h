/* Parts an input that was made by joining files, as with cat: perf.data, `perf script` text, folded stacks and counts.
 */
#pragma once

#include "base/input.h"

enum part_kind {
    PART_PERF_DATA,
    PART_FOLDED,
    PART_OTHER,      /* `perf script` text, if anything */
    PART_COUNTS,     /* all the rest */
    PART_COMPRESSED, /* all the rest, which may have parts again */
};

/* Set the first two, and leave the rest zero. */
struct joined_input {
    struct input *whole;
    bool seeks_folded;     /* else a line that looks like a stack does not end `perf script` text */
    enum part_kind kind;   /* of the latest part */
    uint64_t lines_before; /* of text, before the latest part */
    uint64_t parts, lines;
};

/* *part is NULL at the end. Finish each part before the next is opened. */
MUST_USE struct error *joined_input_next(struct joined_input *joined, struct input **part);
/* Skips what is left of the part, and destroys it. */
MUST_USE struct error *joined_input_finish(struct input *part);
