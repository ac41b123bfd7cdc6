/* What --format can write. A new format is one name and one row in output.c. */
#pragma once

#include "convert/conversion.h"
#include "counts/filter.h"
#include "emit/profile/profile_file.h"

enum output_kind {
    OUTPUT_EXTBINARY,
    OUTPUT_TEXT,
    OUTPUT_GCC,
    OUTPUT_BOLT,
    OUTPUT_PROPELLER,
    OUTPUT_PPROF,
    OUTPUT_COUNTS,
};

/* Gives the counts in place of input files. */
struct counts_source {
    struct error *(*read)(void *context, const struct counts_request *request, struct counts *counts);
    void *context;
};

/* All that a user can ask of a conversion. */
struct converter_settings {
    const char *output, *output_directory, *symbol_order;
    string_list binaries;
    enum output_kind format;
    struct profile_file_options file; /* but for its format */
    struct conversion_options conversion;
    struct sample_filter filter;
    struct counts_source source;
    bool strict;
    bool follows_recorder; /* whose summary is not to be repeated */
};

/* One output, from its request to its bytes. */
struct output {
    enum output_kind kind;
    struct profile_file_options file; /* but for its format */
    const struct conversion *conversion;
    struct selection *selection;
    const char *path, *order_path;

    struct buffer bytes;
    struct buffer symbol_order; /* Propeller's second file */
    size_t functions;
    char *note;          /* for the summary, or NULL */
    char *next_step;     /* the command that uses the file */
    bool needs_renaming; /* before that command can take it */
};

struct output_format {
    const char *extension;      /* under --output-dir */
    enum profile_format stored; /* what holds the struct profile, or tells which file options apply */
    bool is_post_link;          /* it covers one binary, by its symbols */
    /* Fills in the bytes, the number of functions and the next step. NULL if the format holds whole recordings. */
    struct error *(*build)(struct output *output);
};

/* By output_kind, and NULL after the last. */
extern const char *const output_format_names[];

const struct output_format *output_format_of(enum output_kind kind);
bool output_is_for_compiler(enum output_kind format);
void output_deinit(struct output *output);
