/* Builds a pack from an earlier pack and more windows: one entry for each set of labels. */
#pragma once

#include "base/interner.h"
#include "counts/file/counts_file.h"

struct pack_group {
    const struct counts_entry *earlier; /* in the earlier pack, until it has been taken over */
    struct counts_entry entry;          /* labels and times of what `sum` holds */
    struct counts_sum *sum;             /* or NULL */
};

/* Set `earlier` and leave the rest zero. */
struct pack_builder {
    const struct counts_file *earlier; /* may be empty */
    struct counts_file pack;
    struct interner label_sets, texts;
    VECTOR(struct pack_group) groups; /* by the number of their label set */
    u64_vector open_groups;
};

/* After an error the builder can only be released. */
MUST_USE struct error *pack_builder_add(struct pack_builder *builder, const struct counts_file *window,
                                        struct window_id id);
/* Compresses the sums so far, to bound memory. Labels that come again afterwards get a second entry. */
void pack_builder_flush(struct pack_builder *builder);
/* Completes `builder->pack`, and appends its bytes. */
void pack_builder_finish(struct pack_builder *builder, struct buffer *bytes);
void pack_builder_deinit(struct pack_builder *builder);
