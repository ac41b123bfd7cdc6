/*
 * Remembers, in a folder of this machine, which builds were found complete and what the store's listing said of their
 * objects. While it says the same, they need not be fetched again. That holds only for a store in which no object can
 * change or decay without a new date, so not for a directory.
 */
#pragma once

#include "fleet/store/binaries.h"

struct complete_builds {
    const char *folder; /* NULL remembers nothing */
    const struct store *store;
    const stored_objects *listed; /* all binaries */
    uint64_t listed_at;           /* by seconds_since_boot(), from before the listing */
};

bool complete_builds_hold(const struct complete_builds *known, const struct build_id *id);
/* `keys` are the objects that made it complete. A folder that cannot be written is no error. */
void complete_builds_add(const struct complete_builds *known, const struct build_id *id, const string_vector *keys);
