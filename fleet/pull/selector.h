/* Prometheus's selectors: {service="search", host=~"web-.*"}. A name before the braces stands for the service. */
#pragma once

#include "counts/file/counts_file.h"

/* No window has this label. Its matchers are held against each program in a window. */
#define BUILD_ID_LABEL "build_id"

struct selector;

MUST_USE struct error *selector_parse(const char *text, struct selector **selector);
/* Whether any matcher is for this label. */
bool selector_mentions(const struct selector *selector, const char *name);
/* Whether the value meets all matchers for this label. Fails if a pattern takes too long. Safe across threads. */
MUST_USE struct error *selector_takes_value(const struct selector *selector, const char *name, const char *value,
                                            bool *takes);
/* The same for all matchers but those for BUILD_ID_LABEL. A missing label is empty. */
MUST_USE struct error *selector_takes(const struct selector *selector, const label_list *labels, bool *takes);
void selector_destroy(struct selector *selector);
