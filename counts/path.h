/*
 * Paths: a sample's call chain together with its branch stack, as one module saw them. Places in other modules are
 * PLACE_OUTSIDE. Nearly all deep stacks are distinct, so each is packed on its own, and equal paths give equal bytes.
 */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "counts/spill.h"

enum {
    PATH_MOST_STORED_BRANCHES = 1 << 16 /* a recording's record has room for 2,730 */
};

struct path_branch {
    uint64_t from, to;
};

/* All zeros is empty. */
struct path {
    u64_vector chain;                    /* the sampled place, then return addresses; empty if none was recorded */
    VECTOR(struct path_branch) branches; /* newest first */
};

/* All zeros is empty. */
struct path_set {
    struct interner packed;
    u64_vector counts;              /* by a path's number in `packed` */
    size_t bytes;                   /* about what those two hold */
    VECTOR(struct spilled) spilled; /* further paths, which only path_set_visit() sees */
};

enum path_part {
    PATH_WHOLE,
    PATH_CHAIN_ONLY,
};

typedef void path_visitor(void *context, const struct path *path, uint64_t count);

void path_set_add(struct path_set *set, const struct path *path, uint64_t count);
/* Whether bytes from a file are one whole packed path, and may be given to path_set_add_packed(). */
bool path_is_well_packed(const void *bytes, size_t size);
void path_set_add_packed(struct path_set *set, const void *bytes, size_t size, uint64_t count);
/* Moves the paths to the file if they have become many. Equal ones that come later are then kept apart. */
void path_set_spill(struct path_set *set, struct spill *spill);
/* Adds `other` and leaves it empty. */
void path_set_absorb(struct path_set *set, struct path_set *other);
/* Replaces the content of `path`. */
void path_set_read(const struct path_set *set, size_t number, struct path *path);
MUST_USE struct error *path_set_visit(const struct path_set *set, enum path_part part, path_visitor *visit,
                                      void *context);
void path_set_deinit(struct path_set *set);
void path_deinit(struct path *path);
