/* What `store ls`, `store compact` and `store verify` print. */
#pragma once

#include "fleet/upkeep/compact.h"
#include "fleet/upkeep/verify.h"

struct json_object;

void store_write_survey(const struct survey *survey, bool as_json, struct buffer *text);
void store_write_compaction(const struct compact_totals *totals, bool as_json, struct buffer *text);
void store_write_verification(const struct verification *result, bool as_json, struct buffer *text);
/* Adds `build_id` and `kind`. */
void store_describe_binary(struct json_object *object, const struct binary_key *key);
