/* Fetches each build's marks when the conversion comes to it, and notes which it used, for a replay. */
#pragma once

#include "fleet/pull/stored_binaries.h"
#include "profile/profile.h"

struct stored_marks {
    struct store *store;              /* or NULL */
    bool strict;                      /* damage is an error */
    const stored_binary_list *pinned; /* as in a binary_request */
    stored_binary_list *used;
};

/* As binary_source.read_marks. */
MUST_USE struct error *stored_marks_read(void *stored_marks, const struct build_id *id, struct profile *marked,
                                         struct warnings *warnings);
