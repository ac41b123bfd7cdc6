/*
 * Where things lie in a store. Times are UTC, and a service's name is escaped.
 *
 *     windows/SERVICE/YYYY-MM-DD/HH/LANE/WRITER-START-ID.counts
 *     packs/SERVICE/YYYY-MM-DD/HH/LANE/WINDOWS-ID.counts
 *     binaries/BUILD_ID/...
 *
 * WRITER is a hash of an agent's labels, and LANE one hex digit of a hash of its host. ID is a checksum of the object.
 * WINDOWS is how many windows a pack holds, padded with zeros so that a pack sorts after those that it replaces.
 */
#pragma once

#include "lbr/counts_file.h"

/* Finds names that are empty, too long or not valid text. */
MUST_USE struct error *service_check_name(const char *service);
struct window_id window_id_of(struct byte_span object);
/*
 * The key of a window's object, which the caller frees. `labels` are those that all its entries share, with `service`
 * and `host`. The same bytes get the same key, so a retry counts nothing twice.
 */
char *key_of_window(const label_list *labels, uint64_t start, struct byte_span object);
