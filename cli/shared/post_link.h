/* The options of the formats that describe one linked binary by its symbols. */
#pragma once

#include "cli/shared/converter.h"

/* Where the symbol order for this output goes, to be freed. NULL if the format has none. */
char *post_link_order_path(const struct converter_settings *settings, const char *output);
/* Finds wrong usage. */
MUST_USE struct error *post_link_check(const struct converter_settings *settings);
