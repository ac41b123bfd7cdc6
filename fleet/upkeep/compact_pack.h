/*
 * Builds a pack from an earlier pack and more windows: one entry for each set of labels. Counts wait in temporary
 * files, and only those of one set of labels are decoded at a time.
 */
#pragma once

#include "base/interner.h"
#include "fleet/store/cover.h"

/* A frame of a window that waits for its turn. */
struct pack_piece {
    uint64_t group, offset, size;
    uint64_t start, end, windows;
    bool is_unpacked;
};

struct pack_group {
    label_list labels;
    const struct counts_entry *earlier; /* in the earlier pack, until it has been taken over */
};

/* A temporary file that grows at its end. All zeros has no file yet. */
struct frame_row {
    bool is_open;
    int descriptor;
    uint64_t size;
};

/* Set the first two and leave the rest zero. After an error the builder can only be released. */
struct pack_builder {
    const struct loaded_object *earlier; /* may be empty */
    const char *scratch;
    struct counts_file index; /* of the new pack; each frame has only the size of its content */
    struct frame_row waiting, finished;
    VECTOR(struct pack_piece) pieces;
    struct interner label_sets, texts;
    VECTOR(struct pack_group) groups; /* by the number of their label set */
};

/* The window's entries must be sound. */
MUST_USE struct error *pack_builder_add(struct pack_builder *builder, const struct counts_file *window,
                                        struct window_id id);
/* Adds up what waits, to bound the temporary file. Labels that come again afterwards get a second entry. */
MUST_USE struct error *pack_builder_flush(struct pack_builder *builder);
/* Completes `builder->index`, and writes the pack into an empty file. */
MUST_USE struct error *pack_builder_finish(struct pack_builder *builder, int descriptor);
void pack_builder_deinit(struct pack_builder *builder);
