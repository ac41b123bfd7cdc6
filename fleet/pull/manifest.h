/* The manifest of a pull: JSON that says what went in, and holds all that a replay needs but the binaries. */
#pragma once

#include "emit/output.h"
#include "fleet/pull/gather.h"
#include "fleet/pull/stored_binaries.h"

/* What a replay reads. All zeros is empty. */
struct manifest {
    const char *store, *selector;
    const char *output_checksum;         /* or NULL */
    struct converter_settings converter; /* the format and its options */
    bool lists_binaries;                 /* the store's were fetched */
    stored_binary_list binaries;
    build_debuts debuts;
    uint64_t typical_weight;
    struct buffer counts;
    struct json_object *root; /* holds the strings */
};

/* Of the manifest, only the store, the checksum, the converter and the binaries are read. */
void manifest_write(const struct manifest *manifest, const struct query *query, const struct gathering *gathering,
                    struct buffer *text);
MUST_USE struct error *manifest_parse(struct manifest *manifest, const char *text);
/* Whether any option that a manifest keeps, the format aside, is set. */
bool manifest_options_are_given(const struct converter_settings *settings);
/* Whether the format and those options are the manifest's. */
bool manifest_has_options(const struct manifest *manifest, const struct converter_settings *settings);
/* Copies the format and those options. */
void manifest_apply_options(const struct manifest *manifest, struct converter_settings *settings);
void manifest_deinit(struct manifest *manifest);
/* Leaves the text empty unless the output is one regular file. */
MUST_USE struct error *manifest_checksum_output(const char *path, struct build_id_text *text);
