/* Says what a store holds, when a query takes nothing. */
#pragma once

#include "fleet/pull/query.h"

RETURNS_ERROR struct error *no_match_explain(struct store *store, const struct query *query);
