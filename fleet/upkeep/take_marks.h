/* Marks the source of a binary that is being added to a store, while that source is still the one it was built from. */
#pragma once

#include "base/build_id.h"
#include "fleet/store/store.h"

/* Stores nothing if the file has no debug info, or if none of its source is here. */
MUST_USE struct error *take_marks(struct store *store, const char *path, const struct build_id *id,
                                  struct warnings *warnings);
