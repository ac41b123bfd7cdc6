/* The size and the place of the agent's spool. */
#pragma once

#include "base/interner.h"
#include "cli/shared/store_options.h"
#include "fleet/agent/spool.h"

/* NULL gives the default. */
MUST_USE struct error *spool_parse_size(const char *text, uint64_t *bytes);
/* For an agent without --spool. The directory's name is kept in `strings`. */
MUST_USE struct error *spool_choose_directory(struct spool *spool, const struct store_settings *settings,
                                              const struct store *store, const char *service, struct interner *strings);
