/* The output formats that describe one linked binary by its symbols. */
#pragma once

#include "cli/shared/output_format.h"

MUST_USE struct error *post_link_build_bolt(struct output *output);
MUST_USE struct error *post_link_build_propeller(struct output *output);
/* Where the symbol order for this output goes, to be freed. NULL if the format has none. */
char *post_link_order_path(const struct converter_settings *settings, const char *output);
/* Finds wrong usage. */
MUST_USE struct error *post_link_check(const struct converter_settings *settings);
