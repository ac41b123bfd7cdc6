/* What a recording holds, in brief. */
#pragma once

#include "base/buffer.h"
#include "counts/file/counts_file.h"
#include "lbr/phases/trust.h"

/* What the parts of an input say beyond their counts. All zeros is empty. */
struct input_outline {
    const char *format; /* "perf.data", "perf script" or "counts"; "joined" if the parts differ in that */
    VECTOR(struct trust) recordings;
    VECTOR(struct event) events; /* also those without samples */
    struct counts_file stored;   /* the entries of counts files, without their frames */
};

/* Takes the trust over. */
void input_outline_add(struct input_outline *outline, const struct recording_info *info, struct trust trust);
void input_outline_add_file(struct input_outline *outline, const struct counts_file *file);
void input_outline_deinit(struct input_outline *outline);

/* Appends lines for people, with names made printable, or one JSON document. */
void recording_overview_write(const struct input_outline *outline, const struct counts *counts, bool as_json,
                              struct buffer *text);
